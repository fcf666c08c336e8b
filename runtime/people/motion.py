"""Where a view has changed, on a small luma plane."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from ..base.errors import require
from ..frames.frame import Frame

PLANE = (180, 320)
LEAST_CHANGE = 12  # grey levels
BLANK = 3  # grey levels
NOISE_FACTOR = 4.5  # times the median difference, which is three standard deviations of noise
THINNEST = 3  # cells; rain and specks of noise are thinner, and a distant person is not

_planes: WeakKeyDictionary[Frame, np.ndarray] = WeakKeyDictionary()


def fine_luma(frame: Frame) -> np.ndarray:
    """uint8, twice as tall and wide as `PLANE`. It is made once for each frame."""
    if frame not in _planes:
        cv2 = require("cv2")
        _planes[frame] = _shrunk(cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY), 2)
    return _planes[frame]


def luma(frame: Frame) -> np.ndarray:
    return _shrunk(fine_luma(frame), 1)


def _shrunk(grey: np.ndarray, planes: int) -> np.ndarray:
    cv2 = require("cv2")
    return cv2.resize(grey, (planes * PLANE[1], planes * PLANE[0]), interpolation=cv2.INTER_AREA)


def changed_cells(before: Sequence[Frame], after: Sequence[Frame]) -> np.ndarray:
    """A bool plane of what differs in every pair. Rain falls elsewhere in each, and people stay."""
    cv2 = require("cv2")
    changed = np.all([*map(_differing, before, after)], axis=0).astype(np.uint8)
    return cv2.morphologyEx(changed, cv2.MORPH_OPEN, np.ones((THINNEST,) * 2, np.uint8)) > 0


def _differing(before: Frame, after: Frame) -> np.ndarray:
    """Noise, and a change of light or exposure, make no difference."""
    first, second = (luma(frame).astype(np.float32) for frame in (before, after))
    sample = np.s_[::3, ::3]
    # Light scales and shifts every level alike, so the quartiles say by how much.
    old, new = (np.percentile(one[sample], (25, 50, 75)) for one in (first, second))
    gain = np.clip((new[2] - new[0] + 1) / (old[2] - old[0] + 1), 0.5, 2)
    difference = abs(second - new[1] - np.float32(gain) * (first - old[1]))
    threshold = max(LEAST_CHANGE, NOISE_FACTOR * np.median(difference[sample]))
    return np.minimum(difference, abs(second - first)) > threshold


def changed_areas(changed: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The box round each patch of change, in the pixels of a picture of this size: `[N, 4]`."""
    patches = require("cv2").connectedComponentsWithStats(changed.astype(np.uint8))[2][1:, :4]
    corners = np.hstack([patches[:, :2], patches[:, :2] + patches[:, 2:]])
    return corners * np.tile(np.divide(size, PLANE[::-1]), 2)


def picture_area(frame: Frame) -> np.ndarray:
    """The frame without its blank bars, as int corners. DETR misplaces every box beside them."""
    plane, cell = luma(frame), np.divide(frame.size, PLANE[::-1])
    columns, rows = (np.flatnonzero(np.ptp(plane, axis) > BLANK) for axis in (0, 1))
    if min(len(columns), len(rows)) < PLANE[0] / 10:
        return np.array([0, 0, *frame.size])
    corners = np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1]) * np.tile(cell, 2)
    return corners.round().astype(int)
