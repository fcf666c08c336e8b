"""Coarse-to-fine TV-L1 (Zach, Pock and Bischof, 2007) with a fixed amount of work.

Nothing depends on a convergence test, so the time is predictable and the field repeatable.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..base.threads import kernel_pool
from ..bundle.settings import FlowSettings
from . import tvl1_kernels as kernels

SMALLEST_SIDE = 10
PIXELS_PER_THREAD = 16_000  # a smaller band costs more in overlap and hand-over than it saves


class Level(NamedTuple):
    height: int
    width: int
    warps: int
    iterations: int


def plan_levels(height: int, width: int, settings: FlowSettings) -> list[Level]:
    """The pyramid, finest first. Coarse levels are cheap and find large motion: they get more."""
    levels: list[Level] = []
    while not levels or min(height, width) >= SMALLEST_SIDE:
        extra = min(len(levels) - settings.half, 2)
        warps = settings.warps + extra if extra >= 0 else 0
        levels.append(Level(height, width, warps, settings.iterations + 5 * extra))
        height, width = (height + 1) // 2, (width + 1) // 2
    return levels


def _pyramid(image: np.ndarray, levels: list[Level], high_pass: float) -> list[np.ndarray | None]:
    """Each level less a share of the next, which removes shadows and changes of exposure."""
    fine, details = np.ascontiguousarray(image, np.float32), []
    for level in levels:
        coarse = kernels.halve(fine)
        details.append(kernels.detail(fine, coarse, high_pass) if level.warps else None)
        fine = coarse
    return details


def solve_tvl1(
    previous: np.ndarray, current: np.ndarray, settings: FlowSettings, threads: int
) -> np.ndarray:
    """Grey `[H, W]` images to a float32 `[2, H, W]` field, the same for any number of threads."""
    levels = plan_levels(previous.shape[0], previous.shape[1], settings)
    pyramids = [_pyramid(image, levels, settings.high_pass) for image in (previous, current)]
    state = np.zeros((6, (levels[-1].height + 1) // 2, (levels[-1].width + 1) // 2 + 2), np.float32)
    for level, fixed, moving in reversed(list(zip(levels, *pyramids, strict=True))):
        state = kernels.double(state if level.warps else state[:2], level.height, level.width)
        spare = np.empty_like(state)
        count = max(1, min(threads, level.height * level.width // PIXELS_PER_THREAD, level.height))
        own, *others = pairwise(level.height * band // count for band in range(count + 1))
        tuning = (level.iterations, settings.data_weight, settings.coupling)
        for _ in range(level.warps):
            arrays = (fixed, moving, state, spare)
            tasks = [kernel_pool().submit(kernels.refine, *arrays, *b, *tuning) for b in others]
            kernels.refine(*arrays, *own, *tuning)
            for task in tasks:
                task.result()
            state, spare = spare, state
    return state[:2, :, 1:-1]
