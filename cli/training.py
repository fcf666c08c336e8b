"""`groupact train`, `evaluate`, `explain` and `info`."""

import json
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from .. import api
from ..runtime.base.errors import GroupactError
from . import reports
from .options import BackendOption, DataArgument, JsonOption, PrecisionOption
from .tables import command

ModelArgument = Annotated[
    Path, Argument(metavar="RUN_OR_BUNDLE", help="A run, a bundle or `starter`.")
]
SecondsOption = Annotated[
    float | None, Option(min=0, help="With --events: in seconds, as in a site file.")
]


class Split(str, Enum):
    train = "train"
    validation = "validation"
    test = "test"
    all = "all"


def train(
    data: DataArgument,
    out: Annotated[Path, Option(help="The run's folder. An unfinished run in it is resumed.")],
    recipe: Annotated[
        str | None, Option(metavar="NAME_OR_TOML", help="The model and its schedule.")
    ] = None,
    start: Annotated[
        Path | None,
        Option("--from", metavar="RUN", help="Go on from this run, by default with its recipe."),
    ] = None,
) -> None:
    """Train a model on labelled clips."""
    api.train(data, out, recipe=recipe, start=start)
    print(f"Wrote {out}.")
    # Reviewed alarms are all trained on, so the test clips are among the first run's.
    tested = next(iter(api.info(out)["data"]), data) if start else data
    steps = command("evaluate", out, tested), command("export", out, "--out", "BUNDLE")
    print("Next: {}, then {}.".format(*steps))


def evaluate(
    model: ModelArgument,
    data: DataArgument,
    split: Annotated[
        Split | None,
        Option(
            case_sensitive=False,
            help="The clips to score it on. [default: test; with --events, all, unless the data "
            "marks some as test]",
        ),
    ] = None,
    plot: Annotated[
        Path | None, Option(help="Draw the confusion matrix, or the alarms, into this picture.")
    ] = None,
    predictions: Annotated[
        Path | None,
        Option(metavar="FILE.csv", help="Write every clip's scores, and a sheet of the mistakes."),
    ] = None,
    key_frames: Annotated[int, Option(min=1, help="For each clip that names no key frame.")] = 5,
    events: Annotated[
        bool, Option("--events", help="Measure a bundle's alarms on video with timed labels.")
    ] = False,
    false_alarms: Annotated[float, Option(help="With --events: the wanted rate, an hour.")] = 1.0,
    hold: SecondsOption = None,
    gap: SecondsOption = None,
    cooldown: SecondsOption = None,
    backend: BackendOption = "auto",
    precision: PrecisionOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Measure a checkpoint's or a bundle's accuracy, or a bundle's alarms."""
    shared: dict[str, Any] = {"plot": plot, "backend": backend, "precision": precision}
    shared |= {"split": split.value} if split else {}
    if events and predictions:
        raise GroupactError("--predictions scores clips, and --events alarms. Run each apart.")
    if not events and (hold, gap, cooldown) != (None, None, None):
        raise GroupactError("--hold, --gap and --cooldown are an alarm's. Add --events.")
    if events:
        report = api.evaluate_events(
            model, data, false_alarms=false_alarms, hold=hold, gap=gap, cooldown=cooldown, **shared
        )
    else:
        report = api.evaluate(model, data, key_frames=key_frames, predictions=predictions, **shared)
    if as_json:
        print(json.dumps(report))
        return
    (reports.print_alarms if events else reports.print_accuracy)(report)
    for path in filter(None, (predictions, report.get("mistakes_sheet"), plot)):
        print(f"Wrote {path}.")
    if events:
        print(f"Next: put a threshold in a site file, and run {command('watch', 'SITE.toml')}.")
    elif report["kind"] == "bundle":
        print(f"Next: {command('evaluate', model, 'LONG_VIDEOS', '--events')} finds a threshold.")
    else:
        print(f"Next: {command('export', model, '--out', 'BUNDLE')}.")


def info(model: ModelArgument, as_json: JsonOption = False) -> None:
    """Show a model's labels, input, precisions, measured accuracy and licences."""
    report = api.info(model)
    if as_json:
        print(json.dumps(report))
    else:
        reports.print_info(report)


def explain(
    run: Annotated[Path, Argument(help="A folder that `groupact train` wrote.")],
    source: Annotated[Path, Argument(help="A video or a folder of images.")],
    out: Annotated[Path, Option(help="The picture to write.")],
    boxes: Annotated[Path | None, Option(help="A MOT file. [default: detect the people]")] = None,
    time: Annotated[float | None, Option(min=0, help="In seconds. [default: the middle]")] = None,
    branch: Annotated[str | None, Option(help="[default: the model's first]")] = None,
) -> None:
    """Draw one key frame's scores, and the weights between its actors and on their parts."""
    scores = api.explain(run, source, out, boxes=boxes, time=time, branch=branch)
    answer = max(scores, key=scores.__getitem__)
    print(f"Wrote {out}. The answer there is {answer} ({scores[answer]:.2f}).")
