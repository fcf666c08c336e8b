"""From a run to a bundle."""

import logging
from pathlib import Path

from ..calibration.half import judge_half
from ..export.scoring import finder_for
from ..export.to_onnx import export_bundle
from ..runtime.base.errors import GroupactError
from ..runtime.bundle.starter import starter_folder
from ..train.checkpoint import CHECKPOINT, load_checkpoint, untrained_model
from ..train.lineage import recorded_data
from ..train.recipe import load_recipe
from ..train.starter import starter_model

log = logging.getLogger(__name__)


def export(
    run: str | Path | None = None,
    out: str | Path | None = None,
    *,
    untrained: str | Path | None = None,
    detector: str | None = None,
    segmenter: str | None = None,
) -> Path:
    """Write the bundle of a run, of "starter", or of an `untrained` recipe, and return its folder.

    Where the run's clips can still be found, FP16 is judged on them.
    """
    is_starter = run == "starter" and not Path(run, CHECKPOINT).exists()
    if out is None and not is_starter:
        raise GroupactError("Name the bundle to write, with --out.")
    places: list[Path] = []
    if untrained and not run:
        model = untrained_model(load_recipe(untrained))
    elif untrained or not run:
        raise GroupactError("Give either a training run, or a recipe to export untrained.")
    elif is_starter:
        model = starter_model()
    else:
        model, places = load_checkpoint(Path(run)), recorded_data(Path(run))
    model = model.with_detector(detector) if detector else model
    model = model.with_segmenter(model=segmenter) if segmenter else model
    bundle = export_bundle(model, Path(out or starter_folder()))
    if places:
        try:  # training's own finder, whose answers are in the cache
            judge_half(bundle, places, finder_for(model.spec))
        except GroupactError as error:
            log.warning("FP16 was not judged on the run's clips. %s", error)
    return bundle.folder
