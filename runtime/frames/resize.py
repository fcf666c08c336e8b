"""Resizing to the network's input. It is part of a model's definition, so it is ours, not a
library's: the result does not move with the version of OpenCV or FFmpeg on the machine.
"""

from functools import lru_cache

import numpy as np
from numba import float32, uint32

from ..base.jit import kernel


@lru_cache(maxsize=16)
def filter_taps(source: int, target: int) -> tuple[np.ndarray, np.ndarray]:
    """For each target cell, the source cells that it mixes and their weights: `[target, taps]`.

    A cell is the mean over its own extent, or over one source cell if that is wider. So shrinking
    averages by area, and enlarging is bilinear.
    """
    scale = source / target
    extent = max(scale, 1.0)
    start = (np.arange(target)[:, None] + 0.5) * scale - extent / 2
    cells = np.floor(start) + np.arange(int(np.ceil(extent)) + 1)
    overlap = np.minimum(cells + 1, start + extent) - np.maximum(cells, start)
    weights = overlap.clip(0) / extent
    return cells.clip(0, source - 1).astype(np.uint32), weights.astype(np.float32)


def resize(picture: np.ndarray, height: int, width: int) -> np.ndarray:
    """RGB uint8 `[h, w, 3]` stretched to planar uint8 `[3, height, width]`."""
    rows, columns = picture.shape[:2]
    lines = np.ascontiguousarray(picture).reshape(rows, columns * 3)
    return _resample(lines, *filter_taps(rows, height), *filter_taps(columns, width))


@kernel
def _resample(
    lines: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
) -> np.ndarray:
    planes = np.empty((3, len(rows), len(columns)), np.uint8)
    mixed = np.empty(lines.shape[1], np.float32)
    for y in range(len(rows)):
        mixed[:] = 0
        for tap in range(rows.shape[1]):
            line, weight = lines[rows[y, tap]], row_weights[y, tap]
            if weight > 0:
                for i in range(len(mixed)):
                    mixed[i] += weight * float32(line[i])
        for x in range(len(columns)):
            red = green = blue = float32(0.5)  # rounds to the nearest level
            for tap in range(columns.shape[1]):
                cell, weight = columns[x, tap] * uint32(3), column_weights[x, tap]
                red += weight * mixed[cell]
                green += weight * mixed[cell + uint32(1)]
                blue += weight * mixed[cell + uint32(2)]
            planes[0, y, x], planes[1, y, x], planes[2, y, x] = red, green, blue
    return planes


@kernel
def to_grey(planes: np.ndarray) -> np.ndarray:
    """BT.601 luma of planar RGB uint8 `[3, H, W]`, in integers: uint8 `[H, W]`."""
    grey: np.ndarray = np.empty(planes.shape[1:], np.uint8)
    for y in range(grey.shape[0]):
        for x in range(grey.shape[1]):
            grey[y, x] = (
                77 * planes[0, y, x] + 150 * planes[1, y, x] + 29 * planes[2, y, x] + 128
            ) >> 8
    return grey
