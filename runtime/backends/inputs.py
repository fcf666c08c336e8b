"""From a window of frames to each branch's steps: one assembly for the CPU, a GPU and training."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from ..bundle.inputs import INPUTS, BranchName
from ..bundle.settings import InputSettings
from ..frames.frame import Frame
from ..frames.windows import Window

Step = TypeVar("Step")  # an array on the host, or a buffer on a device
Size = tuple[int, int]
LARGEST_SCALE = 2.0  # frames that came in a burst must not turn noise into speed


class Steps(NamedTuple):
    """A branch's pictures or flow fields, each `[C, H, W]`, and what each was made from."""

    keys: tuple[Hashable, ...]
    values: list[Any]


class Pair(NamedTuple):
    """A field is the flow from one frame to another, times `scale`."""

    previous: Frame
    current: Frame
    scale: float = 1.0


class StepMaker(Protocol[Step]):
    """Serves one source. What a window shares with the one before it is not made again."""

    def pictures(self, frames: Sequence[Frame], size: Size) -> list[Step]: ...

    def fields(self, pairs: Sequence[Pair], pictures: Mapping[Frame, Step]) -> list[Step]: ...

    def crop(self, planes: np.ndarray) -> Step: ...


def assemble(
    window: Window, settings: InputSettings, branches: Collection[BranchName], maker: StepMaker
) -> Iterator[tuple[BranchName, Steps]]:
    """Flow is last, so that a GPU can run the other branches while it is solved."""
    keys: dict[BranchName, tuple] = {}
    wanted: dict[Size, list[Frame]] = defaultdict(list)
    for name in sorted(branches, key=lambda name: INPUTS[name].step == "field"):
        ticks, size = settings.ticks(name), settings.shape(name)[2:]
        if INPUTS[name].step == "crop":
            assert window.group
            yield name, Steps((window.group,), [maker.crop(window.group.planes(window.key.pixels))])
        elif INPUTS[name].step == "field":
            keys[name] = tuple(_pair_at(window.frames, tick, settings) for tick in ticks)
            wanted[size] += [frame for pair in keys[name] for frame in pair[:2]]
        else:
            keys[name] = tuple(window.frames[tick] for tick in ticks)
            wanted[size] += keys[name]
    pictures = {
        size: dict(zip(frames, maker.pictures(frames, size), strict=True))
        for size, frames in wanted.items()
    }
    for name, own in keys.items():
        resized = pictures[settings.shape(name)[2:]]
        is_flow = INPUTS[name].step == "field"
        yield name, Steps(own, maker.fields(own, resized) if is_flow else [resized[k] for k in own])


def _pair_at(frames: Sequence[Frame], tick: int, settings: InputSettings) -> Pair:
    """Timed flow is the motion in one tick, taken from the nearest two frames that differ."""
    here = frames[tick]
    if not settings.flow.timed:
        return Pair(here, frames[tick + 1])
    current = next((frame for frame in frames[tick:] if frame is not here), here)
    previous = next((frame for frame in frames[tick::-1] if frame is not current), current)
    if previous is current:
        return Pair(here, here)
    ticks_apart = (current.time - previous.time) * settings.frame_rate
    return Pair(previous, current, round(min(1 / ticks_apart, LARGEST_SCALE), 4))
