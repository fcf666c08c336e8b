"""A bundle's `manifest.json`."""

import json
import math
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError, model_validator

from ..base.errors import GroupactError
from ..base.limits import MANIFEST_BYTES, check_size
from .settings import BranchName, ModelSpec, Settings, explain
from .stages import Stage, reach, stage_networks

FORMAT = 3
MANIFEST = "manifest.json"
REMEDY = "Copy the bundle again, or export it again."

# "int8" is signed and symmetric, as TensorRT needs. "uint8" is the same calibration in the form
# that ONNX Runtime's CPU kernels fuse.
Form = Literal["fp32", "fp16", "int8", "uint8"]
FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]  # never a path out of the folder
Chain = Annotated[tuple[Stage, ...], Field(min_length=1, max_length=16)]


class Verdict(Settings):
    """What the accuracy gate found, against FP32 on the same backend."""

    backend: str
    hardware: str
    outcome: Literal["passed", "failed", "unproven"]
    reason: str = ""
    windows: int = 0
    agreement: float = 0
    drift: float = 0
    accuracy: float | None = None  # None without labels
    reference_accuracy: float | None = None
    accuracy_split: str = ""  # the clips that the two accuracies were measured on
    accuracy_windows: int = 0
    milliseconds: float = 0  # the median for all branches on one whole window
    reference_milliseconds: float = 0

    @model_validator(mode="after")
    def _was_timed(self) -> "Verdict":
        if self.outcome == "passed" and self.reference_milliseconds <= 0:
            raise ValueError("a verdict that passed has no time")
        return self


class Variant(Settings):
    """The model's networks in one numeric form."""

    graphs: dict[str, FileName]  # by network, such as "rgb.backbone"
    expected: FileName  # the outputs for the probe
    calibration_windows: int = 0
    weight_bits: Literal[7, 8] = 8  # of an integer form
    kept: tuple[str, ...] = ()  # layers, tensors or whole networks left at a higher precision
    verdicts: tuple[Verdict, ...] = ()
    # On the detector or the segmenter alone, which a CPU runs in this form whatever the branches do
    auxiliary_verdicts: dict[str, tuple[Verdict, ...]] = Field(default_factory=dict)


class Manifest(Settings):
    format: Literal[1, 2, 3] = 3
    model: ModelSpec
    weights: FileName
    probe: FileName
    # A branch that is not listed takes its whole window at once.
    stages: dict[BranchName, Chain] = Field(default_factory=dict)
    variants: dict[Form, Variant]
    checksums: dict[FileName, str]  # SHA-256
    cascade_verdict: Verdict | None = None  # where calibration chose the cascade's thresholds

    def stages_of(self, branch: BranchName) -> tuple[Stage, ...]:
        steps = len(self.model.input.ticks(branch))
        return self.stages.get(branch) or ((Stage(span=steps),) if steps else ())

    def networks(self, branch: BranchName) -> list[str]:
        """The backbone's stages in order, and then the head."""
        return [*stage_networks(branch, len(self.stages_of(branch))), f"{branch}.head"]

    @property
    def branch_networks(self) -> list[str]:
        return [name for branch in self.model.branches for name in self.networks(branch)]

    @property
    def stride(self) -> int:
        """Windows share their stages' work when they lie a multiple of this many frames apart."""
        return math.lcm(*(stage.spacing for chain in self.stages.values() for stage in chain))

    @model_validator(mode="after")
    def _is_whole(self) -> "Manifest":
        if "fp32" not in self.variants:
            raise ValueError("there are no fp32 graphs")
        if any(reach(chain) > self.model.input.shape(b)[0] for b, chain in self.stages.items()):
            raise ValueError("a backbone's stages do not fit its window")
        pairs = (pair for chain in self.stages.values() for pair in pairwise(chain))
        if any(one.batch > 1 and following.spacing % one.spacing for one, following in pairs):
            raise ValueError("a stage's batch does not fit the next stage")
        networks = {*self.branch_networks, *self.model.auxiliaries}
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


def refuse_link(path: Path) -> None:
    if path.is_symlink():
        raise GroupactError(
            f"{path}: is a link, and a bundle may not lead out of its folder. "
            "Copy the bundle with `cp -rL`."
        )


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        cause = f"has no {MANIFEST}, so it is not a bundle" if folder.exists() else "no such folder"
        raise GroupactError(f"{folder}: {cause}. Make a bundle with `groupact export`.")
    refuse_link(path)
    check_size(path, MANIFEST_BYTES)
    try:
        content = json.loads(path.read_bytes())
        if isinstance(content, dict):
            check_format(content.get("format"), path, FORMAT)
        return Manifest.model_validate(content)
    except (ValueError, RecursionError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else str(error)
        raise GroupactError(f"{path}: is damaged ({cause}). {REMEDY}") from error
