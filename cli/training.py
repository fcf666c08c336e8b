"""`groupact train`, `evaluate` and `explain`."""

import json
from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..runtime.base.errors import GroupactError
from .options import BackendOption, DataArgument, JsonOption, PrecisionOption, RecipeOption


class Split(str, Enum):
    train = "train"
    validation = "validation"
    test = "test"
    all = "all"


def train(
    data: DataArgument,
    recipe: RecipeOption,
    out: Annotated[Path, Option(help="The run's folder. An unfinished run in it is resumed.")],
) -> None:
    """Train a model on labelled clips."""
    from ..export.scoring import finder_for
    from ..train import loop
    from ..train.data.key_frames import with_key_frames
    from ..train.data.layouts import read_dataset
    from ..train.devices import process_group
    from ..train.recipe import load_recipe

    plan, clips = load_recipe(recipe), read_dataset(data).checked()
    loop.refuse_finished(out)
    model = loop.start_model(clips, plan)
    clips = with_key_frames(clips, plan.key_frames, finder_for(model.spec))
    with process_group():
        loop.train(model, clips, plan, out)
    print(f"Wrote {out}.")


def evaluate(
    model: Annotated[Path, Argument(metavar="RUN_OR_BUNDLE", help="What to score.")],
    data: DataArgument,
    split: Annotated[
        Split, Option(case_sensitive=False, help="The clips to score it on.")
    ] = Split.test,
    plot: Annotated[
        Path | None, Option(help="Draw the confusion matrix into this picture.")
    ] = None,
    key_frames: Annotated[int, Option(min=1, help="For each clip that names no key frame.")] = 5,
    backend: BackendOption = "auto",
    precision: PrecisionOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Measure a checkpoint's or a bundle's accuracy."""
    from ..export.scoring import open_for_scoring
    from ..train import evaluate as scoring
    from ..train.data.key_frames import with_key_frames
    from ..train.data.layouts import read_dataset
    from .tables import print_metrics

    clips = scoring.only(read_dataset(data).checked(), split.value)
    scorer, spec, detector = open_for_scoring(model, backend, precision)
    report = scoring.evaluate(scorer, spec, with_key_frames(clips, key_frames, detector))
    report["split"] = split.value
    if as_json:
        print(json.dumps(report))
    else:
        print_metrics(report)
    if plot:
        from ..train.plots import plot_confusion

        plot_confusion(report["confusion"], spec.activities, plot)


def explain(
    run: Annotated[Path, Argument(help="A folder that `groupact train` wrote.")],
    source: Annotated[Path, Argument(help="A video or a folder of images.")],
    out: Annotated[Path, Option(help="The picture to write.")],
    boxes: Annotated[Path | None, Option(help="A MOT file. [default: detect the people]")] = None,
    time: Annotated[float | None, Option(min=0, help="In seconds. [default: the middle]")] = None,
    branch: Annotated[str | None, Option(help="[default: the model's first]")] = None,
) -> None:
    """Draw the weights between actors, and those of their parts, for one key frame."""
    from dataclasses import replace

    from ..export.detector import detecting
    from ..train.checkpoint import load_checkpoint
    from ..train.data.clips import Clip
    from ..train.data.key_frames import key_frames_of
    from ..train.explain import explain as draw

    model = load_checkpoint(run)
    if model.spec.groups:
        raise GroupactError(f"{run}: is a still-image model, which has no graphs to draw.")
    name = next((name for name in model.branches if branch in (name, None)), None)
    if name is None:
        raise GroupactError(f"{run}: has no {branch} branch, only {', '.join(model.branches)}.")
    span = (0, float("inf")) if time is None else (time - 0.1, time + 0.1)
    clip = Clip(source, "", "test", "", str(source), span=span, boxes=boxes)
    draw(
        model,
        name,
        replace(clip, key_frames=key_frames_of(clip, 1, detecting(model.spec.detector))),
        out,
    )
    print(f"Wrote {out}.")
