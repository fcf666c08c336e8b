"""A part of the picture: a zone, or the region of play that keeps spectators out of the group."""

import re
from collections.abc import Iterable, Mapping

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
        except (TypeError, ValueError):
            corners = np.empty((0, 2))
        if len(corners) == 2:
            (x1, y1), (x2, y2) = corners
            corners = np.array([(x1, y1), (x2, y1), (x2, y2), (x1, y2)])
        if len(corners) < 3 or not np.isfinite(corners).all() or not np.ptp(corners, axis=0).all():
            raise GroupactError(
                f"{points!r} is not a region. Give two corners or a polygon, as x,y x,y …"
            )
        self._corners, self._text = corners, str(points)

    def polygon(self, size: tuple[int, int]) -> np.ndarray:
        """`[N, 2]`, in the pixels of a picture of this width and height."""
        return self._corners * (size if self._corners.max() <= 1 else 1)

    def bounds(self, size: tuple[int, int]) -> np.ndarray:
        """The rectangle round it, cut to the picture: corners from 0 to 1."""
        corners = (self.polygon(size) / size).clip(0, 1)
        return np.append(corners.min(axis=0), corners.max(axis=0))

    def check_within(self, size: tuple[int, int], source: str) -> None:
        bounds = self.bounds(size)
        if ((bounds[2:] - bounds[:2]) * size < 2).any():
            raise GroupactError(
                f"{source}: {self._text!r} covers none of its {size[0]}×{size[1]} picture. "
                "Give corners in its pixels, or all of them as fractions from 0 to 1."
            )

    def keep(self, people: People, size: tuple[int, int]) -> People:
        """Those whose feet, the middle of the box's lower edge, are inside."""
        # Feet at or below the picture's edge count as just inside it.
        feet = people.boxes[:, ::2].mean(axis=1), np.minimum(people.boxes[:, 3], size[1] - 1e-3)
        return people[self._contains(*feet, size)]

    def mask(self, size: tuple[int, int], cells: tuple[int, int]) -> np.ndarray:
        """Which of these rows and columns over the picture have their middle inside."""
        y, x = ((np.arange(n) + 0.5) * side / n for n, side in zip(cells, size[::-1], strict=True))
        return self._contains(x[None], y[:, None], size)

    def _contains(self, x: np.ndarray, y: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        start, x, y = self.polygon(size), x[..., None], y[..., None]
        end = np.roll(start, 1, axis=0)
        spans = (start[:, 1] > y) != (end[:, 1] > y)
        rise = np.where(spans, end[:, 1] - start[:, 1], 1)
        crossing = start[:, 0] + (y - start[:, 1]) * (end[:, 0] - start[:, 0]) / rise
        return (spans & (x < crossing)).sum(axis=-1) % 2 == 1


def zone_regions(zones: Mapping[str, str | ArrayLike] | None) -> dict[str, Region]:
    return {name: Region(points) for name, points in (zones or {}).items()}


def parse_zones(options: Iterable[str]) -> dict[str, str]:
    """From `NAME=POLYGON`."""
    zones: dict[str, str] = {}
    for option in options:
        name, _, points = (part.strip() for part in option.rpartition("="))
        if not name:
            raise GroupactError(f'{option!r} is not a zone. Write it as "stairs=0.5,0 1,1".')
        if name in zones:
            raise GroupactError(f"The zone {name!r} is given twice. Give each a name of its own.")
        zones[name] = points
    return zones
