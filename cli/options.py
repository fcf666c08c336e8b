"""Options that several commands share."""

from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Precision(str, Enum):
    fp32 = "fp32"
    fp16 = "fp16"
    int8 = "int8"


BundleArgument = Annotated[Path, Argument(help="A folder that `groupact export` wrote.")]
DataArgument = Annotated[Path, Argument(help="A folder or a table of labelled clips.")]
RecipeOption = Annotated[str, Option(metavar="NAME_OR_TOML", help="The model and its schedule.")]
BackendOption = Annotated[
    str, Option(metavar="NAME", help="auto, tensorrt, torch, onnxruntime, openvino or cpu.")
]
PrecisionOption = Annotated[str, Option(metavar="NAME", help="auto, fp32, fp16 or int8.")]
HopOption = Annotated[
    int | None,
    Option(help="Frames between decisions, at the model's rate. [default: about 3 a second]"),
]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object.")]
