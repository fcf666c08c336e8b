"""Cross-validation by source, and the paper's ablations on the same folds."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from ..runtime.base.errors import GroupactError
from ..runtime.bundle.settings import BranchName, ModelSpec
from ..runtime.pipeline.fusion import fused_scores, probabilities
from .data.clips import Clip, Dataset, label_key
from .evaluate import clip_answers, true_classes
from .fusion import learn_fusion
from .loop import fit, logits_of, start_model
from .recipe import Recipe

RESAMPLES = 2000
GRAPH_ABLATIONS: dict[str, dict[str, object]] = {
    "no graph": {"intra": False, "visual": False, "location": False},
    "no inter-actor graph": {"visual": False, "location": False},
    "no visual graph": {"visual": False},
    "no location graph": {"location": False},
    "no intra-actor graph": {"intra": False},
}
FUSIONS = ("sparse", "dense", "late", "rgb", "mask")
PART_ABLATIONS = (2, 3, 4, 5)


class Estimate(NamedTuple):
    value: float
    low: float  # of a 95% interval
    high: float


@dataclass(frozen=True)
class Outcome:
    """Held-out answers. `scores` has, for each column and repeat, a row for each key frame."""

    clips: Sequence[Clip]
    truth: np.ndarray
    scores: dict[str, list[np.ndarray]]  # each branch, and "fused"
    folds: Sequence[dict[Clip, int]] = ()  # for each repeat, where each clip was held out

    def answers(self, column: str) -> np.ndarray:
        """`[repeats, clips]`."""
        return np.stack([clip_answers(scores, self.clips) for scores in self.scores[column]])

    def reliability(self, low: float, high: float) -> tuple[float, Estimate] | None:
        """Of the key frames whose best fused score is in a range: its mean, and the share right."""
        counts, scores = _key_frame_counts(self.clips), np.concatenate(self.scores["fused"])
        clip = np.tile(np.repeat(np.arange(len(counts)), counts), len(self.scores["fused"]))
        best = scores.max(axis=1)
        if not (rows := (best >= low) & (best <= high)).any():
            return None
        right = (scores.argmax(axis=1) == self.truth[clip])[rows]
        origins = [self.clips[one].origin for one in clip[rows]]
        return float(best[rows].mean()), bootstrap(right, np.zeros(len(right)), origins)

    def accuracy(self, column: str, baseline: "Outcome | None" = None) -> Estimate:
        """Balanced accuracy, or its paired difference from a baseline on the same folds."""
        right = (self.answers(column) == self.truth).mean(axis=0)
        if baseline:
            right -= (baseline.answers(column) == self.truth).mean(axis=0)
        return bootstrap(right, self.truth, [clip.origin for clip in self.clips])


def bootstrap(right: np.ndarray, truth: np.ndarray, origins: Sequence[str]) -> Estimate:
    """The mean over classes of `right`. Whole sources are resampled, as their clips go together."""
    source = np.unique(origins, return_inverse=True)[1]
    count = source.max() + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    weights = np.vstack([np.ones(count), draws])[:, source]
    members = truth[:, None] == np.unique(truth)
    with np.errstate(invalid="ignore"):
        means = np.nanmean((weights * right) @ members / (weights @ members), axis=1)
    return Estimate(float(means[0]), *np.percentile(means[1:], (2.5, 97.5)).tolist())


def check_folds(data: Dataset, folds: int) -> None:
    if (sources := len({clip.origin for clip in data.clips})) < folds:
        raise GroupactError(
            f"{data.root}: has {sources} sources, too few for {folds} folds. Use fewer."
        )
    if folds == 1 and not data.split("test"):
        raise GroupactError(f"{data.root}: has no test clips. Use --folds.")


def _divisions(data: Dataset, folds: int, repeat: int) -> Iterator[tuple[list[Clip], list[Clip]]]:
    if folds == 1:
        yield data.split("train", "validation"), data.split("test")
        return
    origins = [clip.origin for clip in data.clips]
    labels = [label_key(clip.activity) for clip in data.clips]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about classes with fewer clips than folds
        pairs = list(
            StratifiedGroupKFold(folds, shuffle=True, random_state=repeat).split(
                labels, labels, origins
            )
        )
    for training, testing in pairs:
        yield [data.clips[i] for i in training], [data.clips[i] for i in testing]


def cross_validate(data: Dataset, recipe: Recipe, folds: int, repeats: int) -> Outcome:
    """One fold means the data's own test split. No epoch is ever picked on held-out clips."""
    check_folds(data, folds)
    clips = data.split("test") if folds == 1 else list(data.clips)
    if not (seen := [clip for clip in clips if clip.key_frames]):
        raise GroupactError(f"{data.root}: has no test clips with people in them. Use --folds.")
    scores: dict[str, list[np.ndarray]] = {name: [] for name in recipe.branches}
    fold_of: list[dict[Clip, int]] = [{} for _ in range(repeats)]
    for repeat in range(repeats):
        seeded = recipe.model_copy(update={"seed": recipe.seed + repeat})
        start = start_model(data, seeded)
        rows: dict[BranchName, dict[Clip, np.ndarray]] = {name: {} for name in recipe.branches}
        for fold, (training, testing) in enumerate(_divisions(data, folds, repeat)):
            fit(model := copy.deepcopy(start), seeded, training, [])
            if testing := [clip for clip in testing if clip.key_frames]:
                fold_of[repeat] |= dict.fromkeys(testing, fold)
                ends = np.cumsum(_key_frame_counts(testing))[:-1]
                for name, values in logits_of(model, seeded, testing).items():
                    rows[name] |= zip(testing, np.split(values, ends), strict=True)
        for name, own in rows.items():
            scores[name].append(probabilities(np.concatenate([own[clip] for clip in seen])))
    outcome = Outcome(clips, true_classes(clips, start.spec), scores, fold_of)
    return with_fusion(outcome, start.spec, recipe)


def with_fusion(outcome: Outcome, spec: ModelSpec, recipe: Recipe) -> Outcome:
    """The scores of `spec`'s branches, and their fusion.

    Where the recipe learns it, each fold's comes from the held-out answers of the others.
    """
    seen, fused = [clip for clip in outcome.clips if clip.key_frames], []
    scores = {str(name): outcome.scores[name] for name in spec.branches}
    for repeat, fold_of in enumerate(outcome.folds):
        logits = {name: np.log(scores[name][repeat] + 1e-300) for name in spec.branches}
        fold_of_row = np.repeat([fold_of[clip] for clip in seen], _key_frame_counts(seen))
        fused.append(fused_scores(spec, logits))
        for fold in np.unique(fold_of_row) if recipe.learn_fusion else ():
            own, others = fold_of_row == fold, [clip for clip in seen if fold_of[clip] != fold]
            learned = learn_fusion(spec, recipe, others, {b: v[~own] for b, v in logits.items()})
            fused[-1][own] = fused_scores(learned, logits)[own]
    return replace(outcome, scores=scores | {"fused": fused})


def _key_frame_counts(clips: Sequence[Clip]) -> list[int]:
    return [len(clip.key_frames or ()) for clip in clips]


def ablations(recipe: Recipe) -> Iterator[tuple[str, Recipe]]:
    """The rows of the paper's Table 1, on the static and RGB branches, and of Table 2, on RGB.

    For a still-image model, they are the five ways to use its two streams.
    """

    def changed(wanted: set[str], head: dict[str, object]) -> Recipe:
        branches = tuple(name for name in recipe.branches if name in wanted) or recipe.branches
        return recipe.model_copy(
            update={"branches": branches, "head": recipe.head.model_copy(update=head)}
        )

    if recipe.group and "group" in recipe.branches:
        for fusion in dict.fromkeys((recipe.group.fusion or "sparse", *FUSIONS)):
            group = recipe.group.model_copy(update={"fusion": fusion})
            yield fusion, recipe.model_copy(update={"group": group})
        return
    yield "as in the recipe", changed({"static", "rgb"}, {})
    for name, head in GRAPH_ABLATIONS.items():
        yield name, changed({"static", "rgb"}, head)
    for parts in PART_ABLATIONS:
        if parts != recipe.head.parts and recipe.sees_pictures:
            yield f"{parts * parts} parts", changed({"rgb"}, {"parts": parts})
