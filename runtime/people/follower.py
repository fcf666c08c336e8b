"""The people at each key frame of one source: detected, or carried along the flow in between."""

from itertools import pairwise
from typing import Protocol

import numpy as np

from ..bundle.settings import FlowSettings
from ..flow import flow_planes
from ..frames.frame import Frame
from ..frames.people import NOBODY, People
from ..frames.resize import resize, to_grey
from ..frames.windows import Window
from .detector import Detector
from .tracker import Tracker

CARRY_SIZE = (180, 320)
CARRY_FLOW = FlowSettings(method="dis")
EARLY = 0.85  # resampling moves key frames a little, which must not halve the detection rate


class FindsPeople(Protocol):
    def locate(self, window: Window) -> People: ...


class Follower:
    def __init__(self, detector: Detector) -> None:
        self._detector, self._settings = detector, detector.settings
        self._tracker = Tracker(detector.settings.start_score)
        self._people, self._detected_at = NOBODY, -np.inf
        self._last: Window | None = None

    def locate(self, window: Window) -> People:
        key, last, self._last = window.key, self._last, window
        is_new = last is None or last.scene != window.scene or last.key.size != key.size
        if is_new:
            self._tracker.forget()
        if last is None or is_new or key.time - self._detected_at >= EARLY / self._settings.rate:
            found = self._detector.detect(key)
            self._people, self._detected_at = self._tracker.update(found, key.time), key.time
        elif self._people:
            between = [
                f for f in dict.fromkeys(window.frames) if last.key.time < f.time <= key.time
            ]
            self._people = carry(self._people, [last.key, *between])
        return self._people


def carry(people: People, frames: list[Frame]) -> People:
    """Move each box from the first frame to the last, by the median flow of its middle."""
    scale = np.array(CARRY_SIZE[::-1]) / frames[0].size
    boxes = people.boxes * np.tile(scale, 2)
    for pair in pairwise(to_grey(resize(frame.pixels, *CARRY_SIZE)) for frame in frames):
        field = flow_planes(*pair, CARRY_FLOW)
        for box in boxes:
            inset = (box[2:] - box[:2]) / 4
            x1, y1 = (box[:2] + inset).clip(0).astype(int)
            x2, y2 = np.ceil((box[2:] - inset).clip(0)).astype(int)
            if (middle := field[:, y1:y2, x1:x2]).size:
                box += np.tile(np.median(middle, axis=(1, 2)), 2)
    return People(boxes / np.tile(scale, 2), people.ids)
