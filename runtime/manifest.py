"""A bundle's `manifest.json`."""

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError, model_validator

from .errors import GroupactError
from .settings import ModelSpec, Settings, explain

FORMAT = 1
MANIFEST = "manifest.json"
REMEDY = "Copy the bundle again, or export it again."

# "int8" is signed and symmetric, as TensorRT needs. "uint8" is the same calibration in the form
# that ONNX Runtime's CPU kernels fuse.
Form = Literal["fp32", "fp16", "int8", "uint8"]
FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]  # never a path out of the folder


class Variant(Settings):
    """The model's networks in one numeric form."""

    graphs: dict[str, FileName]  # by network, such as "rgb.backbone"
    expected: FileName  # the outputs for the probe
    calibration_windows: int = 0


class Manifest(Settings):
    format: Literal[1] = 1
    model: ModelSpec
    weights: FileName
    probe: FileName
    variants: dict[Form, Variant]
    checksums: dict[FileName, str]  # SHA-256

    @model_validator(mode="after")
    def _is_whole(self) -> "Manifest":
        if "fp32" not in self.variants:
            raise ValueError("there are no fp32 graphs")
        networks = {f"{b}.{part}" for b in self.model.branches for part in ("backbone", "head")}
        networks |= {"detector"} if self.model.detector else set()
        for form, variant in self.variants.items():
            if missing := networks - variant.graphs.keys():
                raise ValueError(f"there is no {form} graph for {min(missing)}")
        if unlisted := files_of(self.weights, self.probe, self.variants) - self.checksums.keys():
            raise ValueError(f"{min(unlisted)} has no checksum")
        return self


def files_of(weights: str, probe: str, variants: dict[Form, Variant]) -> set[str]:
    names = {name for v in variants.values() for name in (v.expected, *v.graphs.values())}
    return names | {weights, probe}


def check_format(found: object, path: Path, newest: int) -> None:
    if isinstance(found, int) and found > newest:
        raise GroupactError(
            f"{path}: has format {found}, and this release reads up to {newest}. Upgrade groupact."
        )


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        cause = f"has no {MANIFEST}, so it is not a bundle" if folder.exists() else "no such folder"
        raise GroupactError(f"{folder}: {cause}. Make a bundle with `groupact export`.")
    try:
        content = json.loads(path.read_bytes())
        if isinstance(content, dict):
            check_format(content.get("format"), path, FORMAT)
        return Manifest.model_validate(content)
    except (ValueError, RecursionError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else str(error)
        raise GroupactError(f"{path}: is damaged ({cause}). {REMEDY}") from error
