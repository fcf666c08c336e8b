"""From a window of frames to each branch's input tensor, on the CPU. Training uses it too."""

from collections.abc import Callable, Collection, Hashable
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from ..base.threads import kernel_pool
from ..base.tracing import span
from ..bundle.settings import BranchName, InputSettings
from ..flow import flow_planes
from ..frames.frame import Frame
from ..frames.resize import resize, to_grey
from ..frames.windows import Window

Key = TypeVar("Key")


class Steps(NamedTuple):
    """A branch's pictures or flow fields, each `[C, H, W]`, and what each was made from."""

    keys: tuple[Hashable, ...]
    values: list[np.ndarray]


def frames_needed(window: Window, branches: Collection[BranchName]) -> tuple[Frame, ...]:
    return (window.key,) if set(branches) == {"static"} else window.frames


class HostInputs:
    """Serves one source. What a window shares with the one before it is not computed again."""

    def __init__(self, settings: InputSettings, branches: Collection[BranchName]) -> None:
        self._settings, self._branches = settings, branches
        self._pictures: dict[Frame, np.ndarray] = {}
        self._fields: dict[tuple[Frame, Frame], np.ndarray] = {}

    def prepare(self, window: Window) -> dict[BranchName, np.ndarray]:
        """Tensors of the shapes that `InputSettings.shape` gives."""
        return {name: np.stack(one.values) for name, one in self.steps(window).items()}

    def steps(self, window: Window) -> dict[BranchName, Steps]:
        if window.group:
            with span("resize"):
                return {"group": Steps((window.group,), [window.group.planes(window.key.pixels)])}
        frames = frames_needed(window, self._branches)
        with span("resize"):
            self._pictures = _carry_over(self._pictures, frames, self._resize)
        inputs: dict[BranchName, Steps] = {}
        if "static" in self._branches:
            inputs["static"] = Steps((window.key,), [self._pictures[window.key]])
        if "rgb" in self._branches:
            inputs["rgb"] = Steps(frames, [self._pictures[frame] for frame in frames])
        if "flow" in self._branches:
            pairs = tuple(pairwise(frames))
            with span("flow"):
                self._fields = _carry_over(self._fields, pairs, self._flow)
            inputs["flow"] = Steps(pairs, [self._fields[pair] for pair in pairs])
        return inputs

    def _resize(self, frame: Frame) -> np.ndarray:
        return resize(frame.pixels, self._settings.height, self._settings.width)

    def _flow(self, pair: tuple[Frame, Frame]) -> np.ndarray:
        if pair[0] is pair[1]:
            return np.zeros(self._settings.shape("flow")[1:], np.float32)
        previous, current = (to_grey(self._pictures[frame]) for frame in pair)
        return np.ascontiguousarray(flow_planes(previous, current, self._settings.flow))


def _carry_over(
    known: dict[Key, np.ndarray], keys: Collection[Key], compute: Callable[[Key], np.ndarray]
) -> dict[Key, np.ndarray]:
    """A value for each key and no other, with the new ones computed in parallel."""
    new = [key for key in dict.fromkeys(keys) if key not in known]
    kept = {key: known[key] for key in keys if key in known}
    return kept | dict(zip(new, kernel_pool().map(compute, new), strict=True))
