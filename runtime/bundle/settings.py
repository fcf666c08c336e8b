"""What training and serving must agree on. It travels in every checkpoint and bundle.

Stored files hold every field, so a default can change freely, but a new field needs a default
that means what the files without it meant.
"""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, ValidationError, model_validator

from .detector import DetectorSettings
from .inputs import INPUTS, BranchName, Ticks
from .strict import Settings

WINDOW_PIXELS = 200_000_000
Precision = Literal["fp32", "fp16", "int8"]


class FlowSettings(Settings):
    method: Literal["tvl1", "dis"] = "tvl1"
    limit: float = Field(default=20.0, gt=0)  # pixels; the network clips the field here
    warps: int = Field(default=2, ge=1, le=20)
    iterations: int = Field(default=10, ge=1, le=200)
    data_weight: float = Field(default=0.2, gt=0)  # lambda
    coupling: float = Field(default=0.3, gt=0)  # theta
    high_pass: float = Field(
        default=0.6, ge=0, le=1
    )  # share of the blurred picture that is subtracted
    half: bool = False  # TV-L1 stops at half the size and enlarges its field: a third of the work
    timed: bool = False  # a field is the motion in one tick, whatever the frame rate of the source


class InputSettings(Settings):
    height: int = Field(ge=32, le=4320)
    width: int = Field(ge=32, le=7680)
    frame_rate: float = Field(gt=0, le=240)
    before: int = Field(default=5, ge=0, le=64)
    after: int = Field(default=4, ge=0, le=64)
    actors: int = Field(default=12, ge=1, le=64)
    scene: bool = False  # the view takes one slot, and its busiest tiles those that are left
    # The ticks before and after the key frame that rgb and flow see, if not the whole window.
    motion_ticks: tuple[NonNegativeInt, NonNegativeInt] | None = None
    flow: FlowSettings = FlowSettings()

    @model_validator(mode="after")
    def _is_possible(self) -> "InputSettings":
        if self.window * self.height * self.width > WINDOW_PIXELS:
            raise ValueError("a window may hold 200 million pixels, which is 24 frames of 4K")
        before, after = self.motion_ticks or (0, 0)
        if before > self.before or after > self.after:
            raise ValueError("motion_ticks reach past the window")
        if self.scene and self.actors < 2:
            raise ValueError("the scene takes a slot, so there must be two actors or more")
        return self

    @property
    def window(self) -> int:
        return self.before + 1 + self.after

    def ticks(self, branch: BranchName) -> Sequence[int]:
        """The positions in a window from which a branch takes its steps."""
        before, after = self.motion_ticks or (self.before, self.after)
        motion = range(self.before - before, self.before + after + 1)
        return INPUTS[branch].ticks(Ticks(range(self.window), self.before, motion))

    def shape(self, branch: BranchName) -> tuple[int, int, int, int]:
        """One decision's input to a branch: uint8 RGB (and a mask), or float32 flow."""
        row = INPUTS[branch]
        return (len(self.ticks(branch)), row.channels, *(row.size or (self.height, self.width)))


class HeadSettings(Settings):
    parts: int = Field(default=3, ge=1, le=7)  # k: an actor is k × k parts
    intra: bool = True
    visual: bool = True
    location: bool = True
    embedding: int = Field(default=256, ge=1, le=4096)  # φ's output
    features: int = Field(default=1024, ge=1, le=8192)  # d
    sides: bool = False  # pool the left and right halves of the group apart
    dropout: float = Field(default=0.0, ge=0, lt=1)  # of the d features, in training
    gated: bool = False  # each graph has a learned gain, and starts as the identity


class BackboneSettings(Settings):
    # The pattern keeps out timm's "hf-hub:" and "local-dir:" names, which load from elsewhere.
    backbone: str = Field(pattern=r"^\w[\w.-]*$")
    strides: tuple[Literal[2, 4, 8, 16, 32], ...] = Field(default=(8, 16), min_length=1)
    segments: int = Field(default=1, ge=1)
    fusion: Literal["sparse", "dense", "late", "rgb", "mask"] | None = None  # the group branch's


class BranchSettings(BackboneSettings):
    standardised: bool = False  # each channel of the maps has a stored gain and offset
    head: HeadSettings | None = None  # in place of the model's


class SegmenterSettings(Settings):
    model: str = "deeplabv3_resnet50"  # a DeepLabV3 of torchvision, an ONNX file, or "none"
    weights: str = "hub"  # or a file, or "random"
    height: int = Field(default=240, ge=32, le=4320)
    width: int = Field(default=320, ge=32, le=7680)


class GroupSettings(Settings):
    """How detected people become groups. Lengths are in units of a person's height."""

    reach: float = Field(default=1.25, gt=0)
    smallest: int = Field(default=2, ge=1)  # people
    margin: float = Field(default=0.1, ge=0, le=2)


class CascadeSettings(Settings):
    """The `dear` branches run unless the others' best score reaches its activity's threshold."""

    dear: tuple[BranchName, ...] = Field(min_length=1)
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1)]]  # with none, they always run


class ModelSpec(Settings):
    """A whole model, short of its weights."""

    recipe: str
    trained: bool
    activities: tuple[str, ...] = Field(min_length=2)
    actions: tuple[str, ...]
    input: InputSettings
    head: HeadSettings
    branches: dict[BranchName, BranchSettings] = Field(min_length=1)
    fusion: dict[BranchName, Annotated[float, Field(gt=0)]]
    temperature: float = Field(default=1.0, gt=0)  # of the fused probabilities
    cascade: CascadeSettings | None = None
    detector: DetectorSettings | None = None
    segmenter: SegmenterSettings | None = None
    groups: GroupSettings | None = None  # only a still-image model has them
    notice: str = ""  # shown whenever the model is loaded

    @model_validator(mode="after")
    def _is_consistent(self) -> "ModelSpec":
        if self.fusion.keys() != self.branches.keys():
            raise ValueError("every branch needs one fusion weight")
        if any(len(set(labels)) < len(labels) for labels in (self.activities, self.actions)):
            raise ValueError("a label is listed twice")
        if self.cascade and not set(self.cascade.dear) < self.branches.keys():
            raise ValueError("a cascade's dear branches must be some, not all, of the model's")
        if self.groups or "group" in self.branches:
            shape = (list(self.branches), self.input.window, self.input.actors)
            if not self.groups or shape != (["group"], 1, 1):
                raise ValueError("a group branch stands alone, with one frame and one actor")
        return self

    @property
    def auxiliaries(self) -> list[str]:
        """The networks beside the branches."""
        return [name for name in ("detector", "segmenter") if getattr(self, name)]

    @property
    def sees_masks(self) -> bool:
        return "group" in self.branches and self.branches["group"].fusion != "rgb"

    @property
    def sees_pictures(self) -> bool:
        return any(map(self.input.ticks, self.branches))

    def head_of(self, branch: BranchName) -> HeadSettings:
        return self.branches[branch].head or self.head

    def branch_arguments(self, branch: BranchName) -> dict:
        """The keyword arguments of `groupact.models.branch.build_branch`."""
        return {
            "kind": branch,
            "window": len(self.input.ticks("rgb")),
            "size": (self.input.height, self.input.width),
            "flow_limit": self.input.flow.limit,
            "activities": len(self.activities),
            "actions": len(self.actions),
            **self.branches[branch].model_dump(exclude={"head"}),
            **self.head_of(branch).model_dump(),
        }


def explain(error: ValidationError) -> str:
    """The first fault, as `field.path: what is wrong`."""
    fault = error.errors()[0]
    cause = "no such setting" if fault["type"] == "extra_forbidden" else fault["msg"]
    place = ".".join(map(str, fault["loc"]))
    return f"{place}: {cause}".removeprefix(": ").replace("Value error, ", "")
