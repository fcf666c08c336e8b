"""Cross-validation and ablations. Neither writes anything but the cache."""

from pathlib import Path

from ..export.scoring import finder_for
from ..runtime.base.progress import track
from ..runtime.bundle.settings import ModelSpec
from ..train.data.clips import Dataset
from ..train.data.key_frames import with_key_frames
from ..train.data.layouts import read_dataset
from ..train.data.usable import usable
from ..train.experiments import Outcome, ablations, check_folds, cross_validate
from ..train.recipe import Recipe, load_recipe


def crossvalidate(
    data: str | Path, recipe: str | Path, *, folds: int = 5, repeats: int = 3
) -> Outcome:
    """Held-out answers in folds by source. `accuracy("fused")` gives a figure and its interval."""
    plan = load_recipe(recipe)
    return cross_validate(prepared(Path(data), plan, folds), plan, folds, repeats)


def ablate(
    data: str | Path, recipe: str | Path, *, folds: int = 1, repeats: int = 1
) -> dict[str, Outcome]:
    """The same for the recipe, which comes first, and for each of the papers' changes to it."""
    plans = dict(ablations(load_recipe(recipe)))
    neediest = max(plans.values(), key=lambda plan: _spec(plan).sees_masks)
    clips = prepared(Path(data), neediest, folds)
    return {
        name: cross_validate(clips, plan, folds, repeats)
        for name, plan in track(list(plans.items()), "Ablations")
    }


def prepared(data: Path, plan: Recipe, folds: int | None = None) -> Dataset:
    """The clips with their key frames. Data that cannot fill `folds` is refused first."""
    spec = _spec(plan)
    clips = usable(read_dataset(data), frames=spec.sees_pictures)
    if folds:
        check_folds(clips, folds)
    return with_key_frames(clips, plan.key_frames, finder_for(spec), spec)


def _spec(plan: Recipe) -> ModelSpec:
    return plan.spec(("any", "other"), (), trained=True)
