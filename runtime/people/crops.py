"""Which parts of a frame the detector looks at, so that distant people get more of its pixels."""

import numpy as np

from ..bundle.detector import DetectorSettings

MARGIN = 0.04  # of the picture's height, round what must be seen
LEAST_ZOOM = 1.3  # for less, the whole view is as good
LARGEST_ENLARGEMENT = 2.0  # beyond it, there is no more detail to see
SMALL = 80  # a person's height in the detector's pixels, below which many are missed
TILE_OVERLAP = 0.1  # of the area's width


def is_small(heights: np.ndarray, crop: np.ndarray, settings: DetectorSettings) -> bool:
    """Whether most of these people would be hard to see in this crop."""
    return bool(len(heights) and np.median(heights) / (crop[3] - crop[1]) * settings.height < SMALL)


def plan_crops(
    areas: np.ndarray, heights: np.ndarray, whole: np.ndarray, settings: DetectorSettings
) -> list[np.ndarray]:
    """One crop that holds all of `areas`, or two side by side if the people are small in it.

    `areas` is `[N, 4]`, and `heights` are those of the people known. No crop goes beyond
    `whole`. All are in source pixels.
    """
    if not len(areas):
        return [whole]
    margin = MARGIN * (whole[3] - whole[1])
    area = np.append(areas[:, :2].min(axis=0) - margin, areas[:, 2:].max(axis=0) + margin)
    x1, y1, x2, y2 = area = area.clip(np.tile(whole[:2], 2), np.tile(whole[2:], 2))
    crop = _in_shape(area, whole, settings)
    crop = crop if _zoom(crop, whole) >= LEAST_ZOOM else whole
    reach = (x2 - x1) * (1 + TILE_OVERLAP) / 2
    halves = [(x1, y1, x1 + reach, y2), (x2 - reach, y1, x2, y2)]
    tiles = [_in_shape(np.array(half), whole, settings) for half in halves]
    is_worth = is_small(heights, crop, settings) and _zoom(tiles[0], crop) >= LEAST_ZOOM
    return tiles if is_worth else [crop]


def _in_shape(area: np.ndarray, whole: np.ndarray, settings: DetectorSettings) -> np.ndarray:
    """The area, grown to the detector's shape as far as the picture allows."""
    shape = np.array([settings.width, settings.height])
    scale = max(*(area[2:] - area[:2]) / shape, 1 / LARGEST_ENLARGEMENT)
    sides = np.minimum(shape * scale, whole[2:] - whole[:2])
    corner = ((area[:2] + area[2:] - sides) / 2).clip(whole[:2], whole[2:] - sides)
    return np.append(corner, corner + sides).round().astype(int)


def _zoom(crop: np.ndarray, outer: np.ndarray) -> float:
    return float(np.sqrt(np.prod(outer[2:] - outer[:2]) / np.prod(crop[2:] - crop[:2])))
