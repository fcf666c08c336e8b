"""A detector's raw answer, and the people in it."""

from typing import NamedTuple

import numpy as np

from ..bundle.settings import DetectorSettings
from ..frames.frame import Frame
from ..frames.resize import resize
from .masks import Network


class Detections(NamedTuple):
    boxes: np.ndarray  # [N, 4] corners
    scores: np.ndarray  # [N]


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of `[A, 4]` and `[B, 4]` corners: `[A, B]`."""
    a, b = first[:, None], second[None]
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0)
    areas = [(one[..., 2:] - one[..., :2]).prod(axis=-1) for one in (a, b)]
    return shared.prod(axis=-1) / np.maximum(areas[0] + areas[1] - shared.prod(axis=-1), 1e-9)


class Detector:
    def __init__(self, network: Network, settings: DetectorSettings) -> None:
        self._network, self.settings = network, settings

    def candidates(self, pixels: np.ndarray) -> Detections:
        """The network's own answer, with corners from 0 to 1."""
        picture = resize(pixels, self.settings.height, self.settings.width)
        found = self._network({"picture": picture[None]})
        return Detections(found["boxes"][0], found["scores"][0])

    def detect(self, frame: Frame) -> Detections:
        """Plausible boxes in the frame's pixels, the surest first, with one to a person."""
        boxes, scores = self.candidates(frame.pixels)
        boxes = boxes.clip(0, 1) * np.tile(frame.size, 2)
        is_large = (boxes[:, 2:] - boxes[:, :2] >= 1).all(axis=1)
        usable = (scores >= self.settings.keep_score) & is_large
        order = np.flatnonzero(usable)[np.argsort(-scores[usable], kind="stable")]
        is_same = overlaps(boxes[order], boxes[order]) > self.settings.overlap
        kept: list[int] = []
        for candidate in range(len(order)):
            if not is_same[candidate, kept].any():
                kept.append(candidate)
        return Detections(boxes[order[kept]], scores[order[kept]])
