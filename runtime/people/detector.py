"""A detector's raw answer, and the people in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..bundle.settings import DetectorSettings
from ..frames.frame import Frame
from ..frames.group import crop
from ..frames.resize import resize
from .masks import Network

PADDING = 114  # the grey that detectors of the YOLO family are trained with


class Detections(NamedTuple):
    boxes: np.ndarray  # [N, 4] corners
    scores: np.ndarray  # [N]


def shared_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The intersections of `[A, 4]` and `[B, 4]` corners: `[A, B]`."""
    a, b = first[:, None], second[None]
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return sides.clip(0).prod(axis=-1)


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of `[A, 4]` and `[B, 4]` corners: `[A, B]`."""
    shared = shared_areas(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9)


class Detector:
    def __init__(self, network: Network, settings: DetectorSettings) -> None:
        self._network, self.settings = network, settings

    def candidates(self, pixels: np.ndarray) -> Detections:
        """The network's own answer, with corners from 0 to 1."""
        shape = filled = np.array([self.settings.height, self.settings.width])
        if self.settings.keep_shape:
            size = np.array(pixels.shape[:2])
            filled = (size * (shape / size).min()).round().clip(1)
        height, width = filled.astype(int).tolist()
        picture = np.full((1, 3, *shape), PADDING, np.uint8)
        picture[0, :, :height, :width] = resize(pixels, height, width)
        found = self._network({"picture": picture})
        stretch = np.tile((shape / filled)[::-1], 2)
        return Detections(found["boxes"][0] * stretch, found["scores"][0])

    def detect(self, frame: Frame, crops: Sequence[np.ndarray] = ()) -> Detections:
        """Plausible boxes in the frame's pixels, the surest first, with one to a person.

        `crops` are the parts to look at, from left to right. With none, it is the whole frame.
        """
        crops, parts = crops or [np.array([0, 0, *frame.size])], []
        for number, box in enumerate(crops):
            boxes, scores = self.candidates(crop(frame.pixels, box))
            boxes = boxes.clip(0, 1) * np.tile(box[2:] - box[:2], 2) + np.tile(box[:2], 2)
            # Crops overlap, so someone whom one cuts is whole in the other. Each takes its half.
            centres = boxes[:, ::2].mean(axis=1)
            left = (crops[number - 1][2] + box[0]) / 2 if number else -np.inf
            right = (box[2] + crops[number + 1][0]) / 2 if number + 1 < len(crops) else np.inf
            parts.append(np.column_stack([boxes, scores])[(left <= centres) & (centres < right)])
        boxes, scores = (table := np.vstack(parts))[:, :4], table[:, 4]
        is_large = (boxes[:, 2:] - boxes[:, :2] >= 1).all(axis=1)
        usable = (scores >= self.settings.keep_score) & is_large
        order = np.flatnonzero(usable)[np.argsort(-scores[usable], kind="stable")]
        is_same = overlaps(boxes[order], boxes[order]) > self.settings.overlap
        kept: list[int] = []
        for candidate in range(len(order)):
            if not is_same[candidate, kept].any():
                kept.append(candidate)
        return Detections(boxes[order[kept]], scores[order[kept]])
