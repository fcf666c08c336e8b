"""A backbone as a chain of stages, each of which keeps its recent outputs for the next.

An output is filed under the frames that it was computed from. So one is never used for other
frames, and after a gap, a skip or an empty scene the chain warms up again by itself.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Generic, TypeVar

from ..base.ring import Ring
from ..bundle.stages import Stage, input_names, reach

Tensor = TypeVar("Tensor")  # an array on the host, or a buffer on a device
Keys = tuple[Hashable, ...]


class StageChain(Generic[Tensor]):
    """One source's state in one backbone.

    `run(level, inputs, slot)` runs a stage on the sequences that `inputs` names, and leaves its
    maps in `slot`, which is one that `make_slot(level)` gave.
    """

    def __init__(
        self,
        stages: Sequence[Stage],
        run: Callable[[int, Mapping[str, Sequence[Tensor]], list[Tensor]], object],
        make_slot: Callable[[int], list[Tensor]],
    ) -> None:
        self._stages, self._run = stages, run
        self._rings: list[Ring[Keys, list[Tensor]]] = [
            Ring(make_slot(level) for _ in range(following.span))
            for level, following in enumerate(stages[1:])
        ]

    def advance(self, keys: Keys, frames: Sequence[Tensor], maps: list[Tensor]) -> None:
        """Leave one window's maps in `maps`. `keys` tells its frames from all others."""
        if not self._stages:
            return
        newest = keys[-reach(self._stages) :]
        known = dict(zip(keys, frames, strict=True))
        self._compute(known, len(self._stages) - 1, newest, maps)

    def _compute(
        self, frames: dict[Hashable, Tensor], level: int, keys: Keys, slot: list[Tensor]
    ) -> None:
        stage, width = self._stages[level], reach(self._stages[:level])
        parts = [keys[index * stage.spacing :][:width] for index in range(stage.span)]
        if level:
            steps = self._rings[level - 1].hold(parts, partial(self._compute, frames, level - 1))
        else:
            steps = [[frames[key]] for (key,) in parts]
        names = input_names(level, len(steps[0]))
        self._run(level, dict(zip(names, zip(*steps, strict=True), strict=True)), slot)
