"""`groupact export` and `groupact build`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .. import api
from ..runtime.base.errors import GroupactError
from .options import BundleArgument, Precision
from .tables import command


def export(
    run: Annotated[
        str | None, Argument(help="A folder that `groupact train` wrote, or starter.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="The bundle to write. The starter has a default.")
    ] = None,
    recipe: Annotated[str | None, Option(metavar="NAME_OR_TOML", help="With --untrained.")] = None,
    untrained: Annotated[
        bool, Option("--untrained", help="Use random weights, to size hardware before training.")
    ] = False,
    detector: Annotated[
        str | None,
        Option(metavar="NAME", help="A hub name, an ONNX file or none, in place of the recipe's."),
    ] = None,
    segmenter: Annotated[
        str | None,
        Option(metavar="NAME", help="A DeepLabV3, an ONNX file or none, in place of the recipe's."),
    ] = None,
) -> None:
    """Turn a checkpoint into a bundle of ONNX graphs."""
    if bool(run) == bool(recipe) or bool(recipe) != untrained:
        raise GroupactError("Give either a training run, or both --recipe and --untrained.")
    bundle = api.export(run, out, untrained=recipe, detector=detector, segmenter=segmenter)
    print(f"Wrote {bundle}. Its FP32 graphs match PyTorch.")
    for row in api.info(bundle)["precisions"][1:]:
        print(
            f"FP16 on the run's clips: {row['outcome']}",
            *filter(None, [row["reason"]]),
            sep=", as ",
            end=".\n",
        )
    if untrained:
        print(f"Next: {command('profile', bundle)}.")
    else:
        print(
            f"Next: {command('calibrate', bundle, 'DATA')} for INT8, "
            f"or {command('run', 'VIDEO', '--bundle', bundle)}."
        )


def build(
    bundle: BundleArgument,
    precision: Annotated[
        Precision, Option(case_sensitive=False, help="INT8 comes from `groupact calibrate`.")
    ] = Precision.fp32,
    arch: Annotated[
        str | None, Option(metavar="sm89", help="Build for this GPU, with TensorRT-RTX.")
    ] = None,
    print_trtexec: Annotated[
        bool, Option("--print-trtexec", help="Print the equivalent commands and build nothing.")
    ] = False,
) -> None:
    """Build TensorRT engines."""
    if print_trtexec:
        print(*api.trtexec_commands(bundle, precision=precision.value), sep="\n")
    else:
        print(*api.build(bundle, precision=precision.value, arch=arch), sep="\n")
        next_step = command("run", "VIDEO", "--bundle", bundle, "--precision", precision.value)
        print(f"Wrote these engines. Next, on that GPU: {next_step}.", file=sys.stderr)
