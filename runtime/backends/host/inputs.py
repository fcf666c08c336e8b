"""A branch's input, made on the CPU. Training uses it too."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeVar

import numpy as np

from ...base.threads import kernel_pool
from ...base.tracing import span
from ...bundle.settings import BranchName, InputSettings
from ...flow import flow_planes
from ...frames.frame import Frame
from ...frames.resize import resize, to_grey
from ...frames.windows import Window
from ..inputs import Pair, Size, Steps, assemble

Key = TypeVar("Key")


class HostInputs:
    """The `StepMaker` of one source on the CPU."""

    def __init__(self, settings: InputSettings, branches: Collection[BranchName]) -> None:
        self._settings, self._branches = settings, branches
        self._pictures: dict[Size, dict[Frame, np.ndarray]] = {}
        self._fields: dict[Pair, np.ndarray] = {}

    def prepare(self, window: Window) -> dict[BranchName, np.ndarray]:
        """Tensors of the shapes that `InputSettings.shape` gives."""
        return {
            name: np.stack(one.values) if one.keys else np.empty(self._settings.shape(name), "u1")
            for name, one in self.steps(window).items()
        }

    def steps(self, window: Window) -> dict[BranchName, Steps]:
        return dict(assemble(window, self._settings, self._branches, self))

    def pictures(self, frames: Sequence[Frame], size: Size) -> list[np.ndarray]:
        with span("resize"):
            known = self._pictures[size] = _carry_over(
                self._pictures.get(size, {}), frames, lambda frame: resize(frame.pixels, *size)
            )
        return [known[frame] for frame in frames]

    def fields(
        self, pairs: Sequence[Pair], pictures: Mapping[Frame, np.ndarray]
    ) -> list[np.ndarray]:
        with span("flow"):
            self._fields = _carry_over(self._fields, pairs, lambda one: self._flow(one, pictures))
        return [self._fields[pair] for pair in pairs]

    def crop(self, planes: np.ndarray) -> np.ndarray:
        return planes

    def _flow(self, pair: Pair, pictures: Mapping[Frame, np.ndarray]) -> np.ndarray:
        if pair.previous is pair.current:
            return np.zeros(self._settings.shape("flow")[1:], np.float32)
        previous, current = (to_grey(pictures[frame]) for frame in pair[:2])
        field = flow_planes(previous, current, self._settings.flow)
        return np.multiply(field, np.float32(pair.scale), order="C")


def _carry_over(
    known: dict[Key, np.ndarray], keys: Collection[Key], compute: Callable[[Key], np.ndarray]
) -> dict[Key, np.ndarray]:
    """A value for each key and no other, with the new ones computed in parallel."""
    new = [key for key in dict.fromkeys(keys) if key not in known]
    kept = {key: known[key] for key in keys if key in known}
    return kept | dict(zip(new, kernel_pool().map(compute, new), strict=True))
