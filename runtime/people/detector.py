"""A detector's raw answer, and the people in it."""

from typing import NamedTuple, Protocol

import numpy as np

from ..bundle.settings import DetectorSettings
from ..frames.frame import Frame


class Detections(NamedTuple):
    boxes: np.ndarray  # [N, 4] corners
    scores: np.ndarray  # [N]


class Detector(Protocol):
    def detect(self, frame: Frame) -> Detections:
        """Every candidate, with corners from 0 to 1."""


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of `[A, 4]` and `[B, 4]` corners: `[A, B]`."""
    a, b = first[:, None], second[None]
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0)
    areas = [(one[..., 2:] - one[..., :2]).prod(axis=-1) for one in (a, b)]
    return shared.prod(axis=-1) / np.maximum(areas[0] + areas[1] - shared.prod(axis=-1), 1e-9)


def find_people(detector: Detector, frame: Frame, settings: DetectorSettings) -> Detections:
    """Plausible boxes in the frame's pixels, the surest first, with one to a person."""
    boxes, scores = detector.detect(frame)
    boxes = boxes.clip(0, 1) * np.tile(frame.size, 2)
    usable = (scores >= settings.keep_score) & (boxes[:, 2:] - boxes[:, :2] >= 1).all(axis=1)
    order = np.flatnonzero(usable)[np.argsort(-scores[usable], kind="stable")]
    is_same = overlaps(boxes[order], boxes[order]) > settings.overlap
    kept: list[int] = []
    for candidate in range(len(order)):
        if not is_same[candidate, kept].any():
            kept.append(candidate)
    return Detections(boxes[order[kept]], scores[order[kept]])
