"""Scoring a checkpoint in PyTorch, or a bundle through the scorer that `run` uses."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
import torch

from ..runtime.backends.host.inputs import HostInputs
from ..runtime.backends.protocol import BranchLogits, BranchOutput, Logits, Scorer
from ..runtime.base.errors import GroupactError
from ..runtime.base.progress import track
from ..runtime.bundle.inputs import INPUTS, BranchName
from ..runtime.bundle.settings import ModelSpec
from ..runtime.people.actors import Slots
from ..runtime.pipeline.fusion import activity_scores, fuse, probabilities
from .cascade import as_served
from .checkpoint import Model
from .data.clips import Clip, Dataset, class_of, label_key
from .devices import best_device
from .metrics import NO_ANSWER, measure
from .predictions import FUSED, Prediction
from .samples import actors_of, labels_of


class Eager:
    """A model as it was trained, with no rewrite."""

    def __init__(self, model: Model, device: torch.device | None = None) -> None:
        self._model, self._device = model, device or best_device()
        model.modules().eval().to(self._device)

    def open_scorer(self) -> "EagerScorer":
        return EagerScorer(self, self._model.spec)

    @torch.no_grad()
    def run(self, branch: BranchName, frames: np.ndarray, slots: Slots) -> BranchOutput:
        given = (frames, *(getattr(slots, field) for field in INPUTS[branch].head_inputs))
        window, *rest = (torch.tensor(one, device=self._device)[None] for one in given)
        maps = self._model.branches[branch].backbone(window)
        activity, *actions = (
            t[0].cpu().numpy() for t in self._model.branches[branch].head(maps, *rest)
        )
        return BranchOutput(
            [one.cpu().numpy() for one in maps], Logits(activity, actions[0] if actions else None)
        )


class EagerScorer(HostInputs):
    """Each decision from its own frames alone, as in training."""

    def __init__(self, model: Eager, spec: ModelSpec) -> None:
        super().__init__(spec.input, spec.branches)
        self._model = model

    def score(
        self, prepared: dict[BranchName, np.ndarray], subjects: Sequence[Slots]
    ) -> list[dict[BranchName, Logits]]:
        return [
            {name: self._model.run(name, one, slots).logits for name, one in prepared.items()}
            for slots in subjects
        ]


def clip_answers(scores: np.ndarray, clips: Sequence[Clip]) -> np.ndarray:
    """From a row of probabilities for each key frame, the class with the best mean in each clip."""
    ends = np.cumsum([len(clip.key_frames or ()) for clip in clips])
    return np.array(
        [
            rows.mean(axis=0).argmax() if len(rows) else NO_ANSWER
            for rows in np.split(scores, ends[:-1])
        ]
    )


def true_classes(clips: Sequence[Clip], spec: ModelSpec) -> np.ndarray:
    return np.array([class_of(clip.activity, spec.activities, clip.place) for clip in clips])


def scores_by_column(spec: ModelSpec, logits: BranchLogits) -> dict[str, np.ndarray]:
    """The scores that a record would give, and each branch's own."""
    own = {str(name): probabilities(one.activity) for name, one in logits.items()}
    return {FUSED: activity_scores(spec, as_served(spec, logits)), **own}


def predict_clips(scorer: Scorer, spec: ModelSpec, data: Dataset) -> list[Prediction]:
    pairs = list(zip(data.clips, true_classes(data.clips, spec).tolist(), strict=True))
    if not any(clip.key_frames for clip in data.clips):
        raise GroupactError(
            f"{data.root}: nobody was found in any clip. Give boxes, or use another detector."
        )
    return [_predict(scorer, spec, *pair) for pair in track(pairs, "Scoring")]


def _predict(scorer: Scorer, spec: ModelSpec, clip: Clip, truth: int) -> Prediction:
    rows, people = [], []
    right: dict[str, list[bool]] = {column: [] for column in (FUSED, *spec.branches)}
    for key_frame, window in clip.windows_of(spec.input):
        actors = actors_of(clip, key_frame, window, spec.input)
        (logits,) = scorer.score(scorer.prepare(window), [actors.slots])
        rows.append(scores_by_column(spec, logits))
        people.append(len(key_frame.people))
        actions = labels_of(clip, key_frame, actors.chosen.tolist(), spec).actions.numpy()
        for column, ran in [(FUSED, as_served(spec, logits)), *((b, [b]) for b in logits)]:
            if found := {b: one for b in ran if (one := logits[b].actions) is not None}:
                is_right = fuse(found, spec.fusion).argmax(axis=-1) == actions
                right[column] += is_right[actions >= 0].tolist()
    scores = {column: np.mean([row[column] for row in rows], axis=0) for column in right if rows}
    return Prediction(clip, truth, scores, fmean(people or [0]), right)


def summarise(predictions: Sequence[Prediction], spec: ModelSpec, data: Dataset) -> dict[str, Any]:
    """The fused metrics, with each branch's own under "branches"."""
    truth = np.array([one.truth for one in predictions])
    merged = [index for index, name in enumerate(spec.activities) if label_key(name) in data.merged]

    def metrics(column: str) -> dict[str, Any]:
        answers = np.array([one.answer(column) for one in predictions])
        right = [action for one in predictions for action in one.actions[column]]
        found = measure(answers, truth, spec.activities, merged)
        return found | {"action_accuracy": fmean(right) if right else None}

    return {
        "clips": len(predictions),
        "missing_clips": len(data.missing),
        "left_out": len(data.left_out),
        "clips_without_people": sum(not one.scores for one in predictions),
        **metrics(FUSED),
        "branches": {name: metrics(name) for name in spec.branches},
    }
