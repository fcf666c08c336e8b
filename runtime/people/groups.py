"""The groups in a picture, for a model that takes one at a time."""

import numpy as np

from ..bundle.settings import GroupSettings
from ..frames.people import People


def whole_pixels(box: np.ndarray, size: tuple[int, int]) -> np.ndarray | None:
    """The box cut to the picture, or None if nothing is left of it."""
    cut = np.round(box).clip(0, np.tile(size, 2)).astype(int)
    return cut if (cut[2:] > cut[:2]).all() else None


def cluster(people: People, settings: GroupSettings) -> list[People]:
    """People who stand within reach of each other, directly or through others.

    Distance is between the feet, in units of the pair's mean height, so it holds near and far. A
    difference in height is one in depth, and counts as distance too.
    """
    from scipy.sparse.csgraph import connected_components  # a tenth of every start-up otherwise

    boxes = people.boxes
    feet = np.column_stack([boxes[:, ::2].mean(axis=1), boxes[:, 3]])
    heights = np.maximum(boxes[:, 3] - boxes[:, 1], 1)
    across = np.linalg.norm(feet[:, None] - feet, axis=-1) / ((heights[:, None] + heights) / 2)
    apart = np.hypot(across, np.log(heights[:, None] / heights))
    count, labels = connected_components(apart <= settings.reach, directed=False)
    groups = [people[labels == n] for n in range(count)]
    return [group for group in groups if len(group) >= settings.smallest]


def box_around(people: People, settings: GroupSettings) -> np.ndarray:
    margin = settings.margin * (people.boxes[:, 3] - people.boxes[:, 1]).mean()
    return np.append(
        people.boxes[:, :2].min(axis=0) - margin, people.boxes[:, 2:].max(axis=0) + margin
    )
