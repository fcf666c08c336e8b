"""`groupact export` and `groupact build`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..runtime.base.errors import GroupactError
from .options import BundleArgument, Precision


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
    is_starter = run == "starter" and not Path(run, "checkpoint.safetensors").exists()
    if out is None and not is_starter:
        raise GroupactError("Name the bundle to write, with --out.")
    from ..export.to_onnx import export_bundle
    from ..runtime.bundle.starter import starter_folder
    from ..train.checkpoint import load_checkpoint, untrained_model
    from ..train.recipe import load_recipe
    from ..train.starter import starter_model

    if recipe:
        model = untrained_model(load_recipe(recipe))
    else:
        model = starter_model() if is_starter else load_checkpoint(Path(str(run)))
    out = out or starter_folder()
    model = model.with_detector(detector) if detector else model
    export_bundle(model.with_segmenter(model=segmenter) if segmenter else model, out)
    print(f"Wrote {out}. Its FP32 graphs match PyTorch.")


def build(
    bundle: BundleArgument,
    precision: Annotated[Precision, Option(case_sensitive=False)] = Precision.fp32,
    arch: Annotated[
        str | None, Option(metavar="sm89", help="Build for this GPU, with TensorRT-RTX.")
    ] = None,
    print_trtexec: Annotated[
        bool, Option("--print-trtexec", help="Print the equivalent commands and build nothing.")
    ] = False,
) -> None:
    """Build TensorRT engines."""
    from ..export.to_tensorrt import build_engines, trtexec_lines
    from ..runtime.bundle.reader import Bundle

    opened = Bundle(bundle)
    if print_trtexec:
        print(*trtexec_lines(opened, precision.value), sep="\n")
    else:
        print(*build_engines(opened, precision.value, arch), sep="\n")
