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
            self._survey(key, self._changes(key, window.frames[-1]))
            return self._people
        changes = self._changes(self._detected, key)
        is_survey = key.time - self._surveyed >= SAFETY_SECONDS
        has_news = is_survey or len(changes) or not self._tracker.is_settled
        is_due = has_news and key.time >= self._due
        can_wait = key.time - self._detected.time < LONGEST_CARRY
        is_late = can_wait and _is_late(window)
        if not is_due or is_late or (can_wait and self._tracker.is_settled):
            before = self._people
            if before and len(changes):
                between = (f for f in window.frames if last.key.time < f.time < key.time)
                self._people = carry(before, [last.key, *dict.fromkeys(between), key])
            self._tracker.move(self._people, key.time)
            if not is_due or is_late or _explains(self._found, self._people, changes):
                return self._people
        if is_survey:
            self._survey(key, changes)
        else:
            self._detect(key, self._crops(key, changes, self._tracker.boxes))
        return self._people

    def _changes(self, before: Frame, after: Frame) -> np.ndarray:
        areas = changed_areas(changed_cells(before, after), after.size)
        return self._in_play(areas, after.size)

    def _in_play(self, areas: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        if not self._regions:
            return areas
        bounds = np.array([one.bounds(size) for one in self._regions]) - (0, HEADROOM, 0, 0)
        return areas[overlaps(areas, bounds * np.tile(size, 2)).any(axis=1)]

    def _crops(self, key: Frame, changes: np.ndarray, people: np.ndarray) -> list[np.ndarray]:
        people = self._in_play(people, key.size)
        areas = np.vstack([changes, people]) if self._settings.zoom else changes[:0]
        return plan_crops(areas, people[:, 3] - people[:, 1], self._view, self._settings)

    def _survey(self, key: Frame, changes: np.ndarray) -> None:
        """Look at the whole view, and then closer if the people in it are few or small."""
        self._surveyed = key.time
        whole = picture_area(key) if self._settings.zoom else np.array([0, 0, *key.size])
        self._view = whole
        found = self._detector.detect(key, [whole])
        people = np.vstack([found.boxes[found.scores >= self._tracker.least], self._tracker.boxes])
        crops = self._crops(key, changes, people)
        is_clear = len(people) and not is_small(people[:, 3] - people[:, 1], whole, self._settings)
        if is_clear or np.array_equal(crops[0], whole):
            self._update(key, found, 1)
        else:
            self._detect(key, crops)

    def _detect(self, key: Frame, crops: list[np.ndarray]) -> None:
        self._update(key, self._detector.detect(key, crops), len(crops))

    def _update(self, key: Frame, found: Detections, passes: int) -> None:
        self._people = self._found = self._tracker.update(found, key.time)
        self._detected = key
        self._due = key.time + passes * EARLY / self._settings.rate


def _is_late(window: Window) -> bool:
    """Under load it is better to detect less often than to skip decisions."""
    arrived = window.frames[-1].arrived
    return arrived is not None and time.monotonic() - arrived > LATE_SECONDS


def _explains(found: People, carried: People, changes: np.ndarray) -> bool:
    """Whether every change lies where these people were, or have walked since."""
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
