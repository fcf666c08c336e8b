"""The people at each key frame of one source: detected, or carried along the flow in between.

The detector sleeps while nothing changes, and the people stay where they are.
"""

import time
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ..frames.frame import Frame
from ..frames.people import NOBODY, People
from ..frames.windows import Window
from .carry import carry
from .crops import is_small, plan_crops
from .detector import Detections, Detector, overlaps
from .motion import changed_areas, changed_cells, picture_area
from .region import Region
from .tracker import Tracker

EARLY = 0.85  # resampling moves key frames a little, which must not halve the detection rate
SAFETY_SECONDS = 15.0  # the whole view is looked at this often, whatever happens
LONGEST_CARRY = 1.0  # seconds for which the flow may stand in for a detection that is due
LATE_SECONDS = 0.15  # a live window that has waited so long shows that the machine is overloaded
REACH = 0.15  # of a person's height: how far limbs and shadows change the picture beyond their box
HEADROOM = 0.25  # of the picture: a region holds people's feet, and their heads are above it


class FindsPeople(Protocol):
    def locate(self, window: Window) -> People: ...


class Follower:
    """Change outside all of `regions`, if there are any, does not wake the detector."""

    def __init__(self, detector: Detector, regions: Sequence[Region] = ()) -> None:
        self._detector, self._settings, self._regions = detector, detector.settings, regions
        self._tracker = Tracker(self._settings.start_score, self._settings.confirm_score)
        self._people = NOBODY
        self._last: Window | None = None

    def locate(self, window: Window) -> People:
        key, last, self._last = window.key, self._last, window
        if last is None or last.scene != window.scene or last.key.size != key.size:
            self._tracker.forget()
            self._people = NOBODY
            self._survey(window, self._changes([key], window.frames[-1:]))
            return self._people
        changes = self._changes(self._seen, _glimpse(window))
        if self._people and len(changes):
            between = (one for one in window.frames if last.key.time < one.time < key.time)
            self._people = carry(self._people, [last.key, *dict.fromkeys(between), key])
        self._people = self._tracker.move(self._people, key.time)
        if key.time < self._due:
            return self._people
        if key.time - self._surveyed >= SAFETY_SECONDS:
            self._survey(window, changes)
        elif self._needs_a_look(window, changes):
            self._detect(window, self._crops(key, changes, self._tracker.boxes))
        return self._people

    def _needs_a_look(self, window: Window, changes: np.ndarray) -> bool:
        can_wait = window.key.time - self._seen[0].time < LONGEST_CARRY
        if can_wait and _is_late(window):
            return False
        if not self._tracker.is_settled:
            return True
        return bool(len(changes)) and not (
            can_wait and _explains(self._found, self._people, changes)
        )

    def _changes(self, before: Sequence[Frame], after: Sequence[Frame]) -> np.ndarray:
        size = after[0].size
        return self._in_play(changed_areas(changed_cells(before, after), size), size)

    def _in_play(self, areas: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        if not self._regions:
            return areas
        bounds = np.array([one.bounds(size) for one in self._regions]) - (0, HEADROOM, 0, 0)
        return areas[overlaps(areas, bounds * np.tile(size, 2)).any(axis=1)]

    def _crops(self, key: Frame, changes: np.ndarray, people: np.ndarray) -> list[np.ndarray]:
        people = self._in_play(people, key.size)
        areas = np.vstack([changes, people]) if self._settings.zoom else changes[:0]
        return plan_crops(areas, people[:, 3] - people[:, 1], self._view, self._settings)

    def _survey(self, window: Window, changes: np.ndarray) -> None:
        """Look at the whole view, and then closer if the people in it are few or small."""
        key, self._surveyed = window.key, window.key.time
        whole = picture_area(key) if self._settings.zoom else np.array([0, 0, *key.size])
        self._view = whole
        found = self._detector.detect(key, [whole])
        people = np.vstack([found.boxes[found.scores >= self._tracker.least], self._tracker.boxes])
        crops = self._crops(key, changes, people)
        is_clear = len(people) and not is_small(people[:, 3] - people[:, 1], whole, self._settings)
        if is_clear or np.array_equal(crops[0], whole):
            self._update(window, found, 1)
        else:
            self._detect(window, crops)

    def _detect(self, window: Window, crops: list[np.ndarray]) -> None:
        self._update(window, self._detector.detect(window.key, crops), len(crops))

    def _update(self, window: Window, found: Detections, passes: int) -> None:
        key, self._seen = window.key, _glimpse(window)
        self._people = self._found = self._tracker.update(found, key.time, self._view)
        self._due = key.time + passes * EARLY / self._settings.rate


def _glimpse(window: Window) -> list[Frame]:
    """The key frame and the next."""
    return [*dict.fromkeys(window.frames[window.frames.index(window.key) :])][:2]


def _is_late(window: Window) -> bool:
    """Under load it is better to detect less often than to skip decisions."""
    arrived = window.frames[-1].arrived
    return arrived is not None and time.monotonic() - arrived > LATE_SECONDS


def _explains(found: People, carried: People, changes: np.ndarray) -> bool:
    """Whether every change lies where these people were, or have walked since."""
    if np.triu(overlaps(carried.boxes, carried.boxes), 1).any():
        return False  # the flow cannot tell who is who
    paths = np.hstack(
        [
            np.minimum(found.boxes, carried.boxes)[:, :2],
            np.maximum(found.boxes, carried.boxes)[:, 2:],
        ]
    )
    paths += REACH * (paths[:, 3:] - paths[:, 1:2]) * (-1, -1, 1, 1)
    corners = changes.reshape(-1, 2, 1, 2)
    is_inside = ((paths[:, :2] <= corners) & (corners <= paths[:, 2:])).all(axis=-1)
    return bool(is_inside.any(axis=-1).all())
