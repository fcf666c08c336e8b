"""The region of play, which keeps spectators and passers-by out of the group."""

import re

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import GroupactError
from ..frames.people import People


class Region:
    """A polygon, or a rectangle given by two corners. In pixels, or in fractions if all ≤ 1."""

    def __init__(self, points: str | ArrayLike) -> None:
        try:
            values = re.findall(r"[^\s,;()\[\]]+", points) if isinstance(points, str) else points
            corners = np.array(values, float).reshape(-1, 2)
        except ValueError:
            corners = np.empty((0, 2))
        if len(corners) == 2:
            (x1, y1), (x2, y2) = corners
            corners = np.array([(x1, y1), (x2, y1), (x2, y2), (x1, y2)])
        if len(corners) < 3 or not np.isfinite(corners).all() or not np.ptp(corners, axis=0).all():
            raise GroupactError(
                f"{points!r} is not a region. Give two corners or a polygon, as x,y x,y …"
            )
        self._corners = corners

    def keep(self, people: People, size: tuple[int, int]) -> People:
        """Those whose feet, the middle of the box's lower edge, are inside."""
        start = self._corners * (size if self._corners.max() <= 1 else 1)
        end = np.roll(start, 1, axis=0)
        # Feet at or below the picture's edge count as just inside it.
        x = people.boxes[:, ::2].mean(axis=1, keepdims=True)
        y = np.minimum(people.boxes[:, 3:], size[1] - 1e-3)
        spans = (start[:, 1] > y) != (end[:, 1] > y)
        rise = np.where(spans, end[:, 1] - start[:, 1], 1)
        crossing = start[:, 0] + (y - start[:, 1]) * (end[:, 0] - start[:, 0]) / rise
        inside = (spans & (x < crossing)).sum(axis=1) % 2 == 1
        return People(people.boxes[inside], people.ids[inside])
