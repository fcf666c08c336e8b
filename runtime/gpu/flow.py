"""The launch plan of TV-L1 on the device."""

import math

import numpy as np

from ..bundle.settings import FlowSettings
from ..flow.solver import Level, plan_levels
from .device import Buffer, Device, Stream, blocks
from .plan import LaunchPlan

BLOCK = (32, 8)
TILE, TILE_BLOCK = (64, 40), (64, 10)  # as in tvl1.cu
SMALL_LEVEL = 100_000  # pixels; below this, launches cost more than overlapping tiles do


class DeviceFlow:
    """Solves one pair at a time, as one CUDA graph."""

    def __init__(
        self, device: Device, height: int, width: int, settings: FlowSettings, stream: Stream
    ) -> None:
        self.device, self.settings, self.stream = device, settings, stream
        self.levels = plan_levels(height, width, settings)
        sizes = [(level.height, level.width) for level in self.levels]
        sizes.append((math.ceil(sizes[-1][0] / 2), math.ceil(sizes[-1][1] / 2)))
        self._pyramid = [device.empty((2, *size), np.float32) for size in sizes]
        self._still = device.constant(np.zeros((4, *sizes[-1]), np.float32), stream)
        # Every level works in the front of these. Of each pair, the first is the current one.
        self._detail, self.data = (device.empty((n, height, width), np.float32) for n in (2, 3))
        self.fields, self.duals = (
            [device.empty((planes, height, width), np.float32) for _ in range(2)]
            for planes in (2, 4)
        )
        device.write(self._pyramid[0], np.zeros((2, height, width)), stream)
        self.plan = LaunchPlan(device, stream)
        self._plan_levels()
        self._replay = device.capture(self.plan.enqueue, stream)

    def solve(self, previous: Buffer, current: Buffer) -> Buffer:
        """Planar RGB uint8 pictures to a float32 `[2, H, W]` field, until the next call."""
        area = math.prod(previous.shape[1:])
        grid = blocks((area, 2), (256,))
        self.device.launch(
            "grey_pair", grid, (256,), self.stream, previous, current, self._pyramid[0], area
        )
        self._replay()
        return self.fields[0]

    def _plan_levels(self) -> None:
        add, high_pass = self.plan.add, float(self.settings.high_pass)
        steps = list(zip(self.levels, self._pyramid, self._pyramid[1:], strict=False))
        for level, fine, coarse in steps:
            add("halve", blocks(coarse.shape[::-1], BLOCK), BLOCK, fine, coarse, *level[:2])
        state = (self._still, self._still)
        for level, fine, coarse in reversed(steps):
            size, grid = level[:2], blocks((level.width, level.height), BLOCK)
            pictures = (fine, coarse, high_pass, self._detail)
            add("start_level", grid, BLOCK, *pictures, *state, self.fields[1], self.duals[1], *size)
            self._swap()
            for _ in range(level.warps):
                add("linearise", grid, BLOCK, self._detail, self.fields[0], self.data, *size)
                self.iterate(level)
                add("median", (*grid, 2), BLOCK, *self.fields, *size)
                self.fields.reverse()
            state = (self.fields[0], self.duals[0])

    def iterate(self, level: Level) -> None:
        fits = level.width <= TILE[0] and level.height <= TILE[1]
        most = level.iterations if fits else 10 if level.height * level.width < SMALL_LEVEL else 5
        theta = float(self.settings.coupling)
        for done in range(0, level.iterations, most):
            count = min(most, level.iterations - done)
            halo = 0 if fits else count
            grid = blocks((level.width, level.height), [side - 2 * halo for side in TILE])
            self.plan.add(
                "iterate",
                grid,
                TILE_BLOCK,
                self.fields[0],
                self.duals[0],
                self.data,
                self.fields[1],
                self.duals[1],
                *level[:2],
                count,
                halo,
                self.settings.data_weight * theta,
                theta,
            )
            self._swap()

    def _swap(self) -> None:
        self.fields.reverse()
        self.duals.reverse()
