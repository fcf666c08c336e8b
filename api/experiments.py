"""Cross-validation and ablations. Neither writes anything but the cache."""

from pathlib import Path

from ..export.scoring import finder_for
from ..train.data.clips import Dataset
from ..train.data.key_frames import with_key_frames
from ..train.data.layouts import read_dataset
from ..train.data.usable import usable
from ..train.experiments import Outcome, ablations, cross_validate
from ..train.recipe import Recipe, load_recipe


def crossvalidate(
    data: str | Path, recipe: str | Path, *, folds: int = 5, repeats: int = 3
) -> Outcome:
    """Held-out answers in folds by source. `accuracy("fused")` gives a figure and its interval."""
    plan = load_recipe(recipe)
    return cross_validate(prepared(Path(data), plan), plan, folds, repeats)


def ablate(
    data: str | Path, recipe: str | Path, *, folds: int = 1, repeats: int = 1
) -> dict[str, Outcome]:
    """The same for the recipe, which comes first, and for each of the papers' changes to it."""
    plan = load_recipe(recipe)
    with_masks = load_recipe(recipe, group={"fusion": "sparse"}) if plan.group else plan
    clips = prepared(Path(data), with_masks)
    return {name: cross_validate(clips, one, folds, repeats) for name, one in ablations(plan)}


def prepared(data: Path, plan: Recipe) -> Dataset:
    spec = plan.spec(("any", "other"), (), trained=True)
    clips = usable(read_dataset(data), frames=spec.sees_pictures)
    return with_key_frames(clips, plan.key_frames, finder_for(spec), spec)
