"""A backbone as a chain of stages, each of which keeps its recent outputs for the next.

An output is filed under the frames that it was computed from. So one is never used for other
frames, and after a gap, a skip or an empty scene the chain warms up again by itself.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Generic, TypeVar

from ..base.ring import Ring
from ..bundle.stages import Stage, input_names, reach

Tensor = TypeVar("Tensor")  # an array on the host, or a buffer on a device
Keys = tuple[Hashable, ...]
Frames = Mapping[Hashable, Tensor]


class StageChain(Generic[Tensor]):
    """One source's state in one backbone.

    `run(level, inputs, slot)` runs a stage on the sequences that `inputs` names, and leaves its
    maps in `slot`, which is one that `make_slot(level)` gave. `batched` has, by level, what runs
    the stage's `batch` of outputs at once: it takes all their steps, and a slot for each.
    """

    def __init__(
        self,
        stages: Sequence[Stage],
        run: Callable[[int, Mapping[str, Sequence[Tensor]], list[Tensor]], object],
        make_slot: Callable[[int], list[Tensor]],
        batched: Mapping[int, Callable[[Sequence[Tensor], Sequence[list[Tensor]]], object]] = {},
    ) -> None:
        self._stages, self._run, self._batched = stages, run, batched
        self._rings: list[Ring[Keys, list[Tensor]]] = [
            Ring(make_slot(level - 1) for _ in range(self._length(level, self._batch(level))))
            for level in range(1, len(stages))
        ]

    def advance(self, keys: Keys, frames: Sequence[Tensor], maps: list[Tensor]) -> None:
        """Leave one window's maps in `maps`. `keys` tells its frames from all others."""
        if not self._stages:
            return
        known = dict(zip(keys, frames, strict=True))
        try:
            self._compute(known, len(self._stages) - 1, keys[-reach(self._stages) :], [maps])
        except BaseException:  # a slot may be filed and not yet filled
            for ring in self._rings:
                ring.hold((), lambda *_: None)
            raise

    def _batch(self, level: int) -> int:
        return self._stages[level].batch if level in self._batched else 1

    def _length(self, level: int, outputs: int) -> int:
        """How many steps a stage reads for so many outputs in a row."""
        stage, following = self._stages[level], self._stages[level + 1 : level + 2]
        return stage.span + sum((outputs - 1) * one.spacing // stage.spacing for one in following)

    def _compute(
        self, frames: Frames[Tensor], level: int, keys: Keys, slots: Sequence[list[Tensor]]
    ) -> None:
        """Fill `slots` with outputs in a row, the first from the frames that `keys` starts with."""
        spacing, count = self._stages[level].spacing, self._length(level, len(slots))
        starts = [keys[index * spacing :] for index in range(count)]
        if level:
            steps = self._outputs(frames, level - 1, starts)
        else:
            steps = [[frames[start[0]]] for start in starts]
        if len(slots) > 1:
            self._batched[level]([step[0] for step in steps], slots)
        else:
            names = input_names(level, len(steps[0]))
            self._run(level, dict(zip(names, zip(*steps, strict=True), strict=True)), slots[0])

    def _outputs(
        self, frames: Frames[Tensor], level: int, starts: Sequence[Keys]
    ) -> list[list[Tensor]]:
        """A stage's outputs in a row. Those that it has not kept are made, in batches if it can."""
        width, batch = reach(self._stages[: level + 1]), self._batch(level)
        parts = [start[:width] for start in starts]
        missing: dict[Keys, list[Tensor]] = {}
        slots = self._rings[level].hold(parts, missing.__setitem__)
        for index, part in enumerate(parts):
            if part in missing:
                row = parts[index : index + batch]
                row = row if len(missing.keys() & row) == batch else [part]
                self._compute(frames, level, starts[index], [missing.pop(one) for one in row])
        return slots
