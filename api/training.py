"""Training a model, from pretrained backbones or from an earlier run."""

import logging
from collections.abc import Callable
from pathlib import Path

from ..export.scoring import finder_for
from ..runtime.base.errors import GroupactError
from ..train import loop, warm_start
from ..train.checkpoint import Model, load_checkpoint
from ..train.correction import correct
from ..train.data.clips import Dataset
from ..train.data.key_frames import with_key_frames
from ..train.data.layouts import read_dataset
from ..train.data.usable import usable
from ..train.devices import process_group, rank
from ..train.lineage import record_data, recorded_data
from ..train.recipe import Recipe, load_recipe

log = logging.getLogger(__name__)


def train(
    data: str | Path,
    out: str | Path,
    *,
    recipe: str | Path | None = None,
    start: str | Path | None = None,
) -> Path:
    """Train on the labelled clips in `data`, and return the run's folder, `out`.

    `start` is an earlier run to go on from. Its recipe is then the default.
    """
    plan, run = load_recipe(recipe) if recipe else None, Path(out)
    loop.refuse_finished(run)
    if start:
        _go_on(Path(start), Path(data), plan, run)
    elif plan:
        clips = usable(read_dataset(Path(data)), frames=plan.sees_pictures)
        _fit(loop.train, loop.start_model(clips, plan), clips, plan, run, [Path(data)])
    else:
        raise GroupactError("Name a recipe, such as --recipe edge, or an earlier run with --from.")
    return run


def _go_on(start: Path, data: Path, recipe: Recipe | None, run: Path) -> None:
    earlier = load_checkpoint(start)
    plan = recipe or warm_start.recipe_of(start, earlier.spec)
    clips = usable(read_dataset(data), frames=plan.sees_pictures)
    places, method = [data], loop.train
    if warm_start.keeps_classes(earlier.spec, clips):
        clips = warm_start.with_classes_of(earlier.spec, clips)
        places = [*(one for one in recorded_data(start) if one != data.resolve()), data]
        old = warm_start.earlier_clips(places[:-1], clips, plan)
        if unshown := warm_start.unshown_activities(clips, old, plan):
            lack = f"{data}: has no {unshown[0]} clips to train on, and no earlier ones are found."
            if recipe or clips.activities != earlier.spec.activities:
                raise GroupactError(f"{lack} Add clips of every activity.")
            log.warning("%s So the model is only corrected, which may cost some recall.", lack)
            method = correct
        else:
            log.info("Going on with %d new clips and %d earlier ones.", len(clips.clips), len(old))
        clips = warm_start.rehearsed(clips, old, plan)
    _fit(method, warm_start.continued(earlier, clips, recipe), clips, plan, run, places)


def _fit(
    method: Callable[[Model, Dataset, Recipe, Path], Model],
    model: Model,
    clips: Dataset,
    plan: Recipe,
    run: Path,
    places: list[Path],
) -> None:
    clips = with_key_frames(clips, plan.key_frames, finder_for(model.spec), model.spec)
    with process_group():
        method(model, clips, plan, run)
        if rank() == 0:
            record_data(run, places)
