"""What each kind of branch sees. Training, export, the probe and every backend read this table."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

BranchName = Literal["static", "rgb", "flow", "group", "video", "tracks"]
VIDEO_FRAMES = 8


class Ticks(NamedTuple):
    """Positions in a window."""

    every: range
    key: int
    motion: range  # those that the rgb and flow branches see


class Input(NamedTuple):
    """A backbone takes one step, `[channels, H, W]`, for each of `ticks`.

    A picture is the frame at that tick, a field the flow from it to the next, and a crop a group's
    picture and mask. A branch with no ticks has no backbone.
    """

    step: Literal["picture", "field", "crop"]
    channels: int
    ticks: Callable[[Ticks], Sequence[int]]
    size: tuple[int, int] | None = None  # in place of the model's
    head_inputs: tuple[str, ...] = ("boxes", "mask")  # fields of `Slots`

    @property
    def dtype(self) -> str:
        return "float32" if self.step == "field" else "uint8"


def _spread(ticks: Ticks) -> list[int]:
    return [round(n * ticks.every[-1] / (VIDEO_FRAMES - 1)) for n in range(VIDEO_FRAMES)]


INPUTS: dict[BranchName, Input] = {
    "static": Input("picture", 3, lambda ticks: [ticks.key]),
    "rgb": Input("picture", 3, lambda ticks: ticks.motion),
    "flow": Input("field", 2, lambda ticks: ticks.motion[:-1]),
    "group": Input("crop", 4, lambda ticks: [ticks.key]),
    "video": Input("picture", 3, _spread, size=(224, 224)),
    "tracks": Input("picture", 3, lambda _: [], head_inputs=("boxes", "mask", "motion")),
}
