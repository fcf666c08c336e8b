"""From a window of frames to each branch's input tensor, on the CPU. Training uses it too."""

from collections.abc import Callable, Collection
from itertools import pairwise
from typing import TypeVar

import numpy as np

from .flow import flow_planes
from .resize import resize, to_grey
from .settings import BranchName, InputSettings
from .sources import Frame
from .threads import kernel_pool
from .windows import Window

Key = TypeVar("Key")


def frames_needed(window: Window, branches: Collection[BranchName]) -> tuple[Frame, ...]:
    return (window.key,) if set(branches) == {"static"} else window.frames


class HostInputs:
    """Serves one source. What a window shares with the one before it is not computed again."""

    def __init__(self, settings: InputSettings, branches: Collection[BranchName]) -> None:
        self._settings, self._branches = settings, branches
        self._pictures: dict[Frame, np.ndarray] = {}
        self._fields: dict[tuple[Frame, Frame], np.ndarray] = {}

    def stage(self, window: Window) -> dict[BranchName, np.ndarray]:
        """Tensors of the shapes that `InputSettings.shape` gives."""
        frames = frames_needed(window, self._branches)
        self._pictures = _carry_over(self._pictures, frames, self._resize)
        inputs: dict[BranchName, np.ndarray] = {}
        if "static" in self._branches:
            inputs["static"] = self._pictures[window.key][None]
        if "rgb" in self._branches:
            inputs["rgb"] = np.stack([self._pictures[frame] for frame in frames])
        if "flow" in self._branches:
            pairs = list(pairwise(frames))
            self._fields = _carry_over(self._fields, pairs, self._flow)
            inputs["flow"] = np.ascontiguousarray(np.stack([self._fields[pair] for pair in pairs]))
        return inputs

    def _resize(self, frame: Frame) -> np.ndarray:
        return resize(frame.pixels, self._settings.height, self._settings.width)

    def _flow(self, pair: tuple[Frame, Frame]) -> np.ndarray:
        if pair[0] is pair[1]:
            return np.zeros(self._settings.shape("flow")[1:], np.float32)
        previous, current = (to_grey(self._pictures[frame]) for frame in pair)
        return flow_planes(previous, current, self._settings.flow)


def _carry_over(
    known: dict[Key, np.ndarray], keys: Collection[Key], compute: Callable[[Key], np.ndarray]
) -> dict[Key, np.ndarray]:
    """A value for each key and no other, with the new ones computed in parallel."""
    new = [key for key in dict.fromkeys(keys) if key not in known]
    kept = {key: known[key] for key in keys if key in known}
    return kept | dict(zip(new, kernel_pool().map(compute, new), strict=True))
