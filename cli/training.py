"""`groupact train` and `groupact evaluate`."""

import json
from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .options import BackendOption, JsonOption, PrecisionOption

DataArgument = Annotated[Path, Argument(help="A folder of labelled clips.")]


class Split(str, Enum):
    train = "train"
    validation = "validation"
    test = "test"
    all = "all"


def train(
    data: DataArgument,
    recipe: Annotated[str, Option(metavar="NAME_OR_TOML", help="The model and its schedule.")],
    out: Annotated[Path, Option(help="The folder for the checkpoint.")],
) -> None:
    """Train a model on labelled clips."""
    from ..train import loop
    from ..train.recipe import load_recipe
    from ..train.volleyball import read_volleyball

    plan = load_recipe(recipe)
    loop.train(read_volleyball(data), plan, out)
    print(f"Wrote {out}.")


def evaluate(
    model: Annotated[Path, Argument(metavar="RUN_OR_BUNDLE", help="What to score.")],
    data: DataArgument,
    split: Annotated[Split, Option(help="The clips to score it on.")] = Split.test,
    backend: BackendOption = "auto",
    precision: PrecisionOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Measure a checkpoint's or a bundle's accuracy."""
    from ..train.evaluate import evaluate_folder
    from ..train.volleyball import read_volleyball
    from .tables import print_metrics

    report = evaluate_folder(model, read_volleyball(data), split.value, backend, precision)
    if as_json:
        print(json.dumps(report))
    else:
        print_metrics(report)
