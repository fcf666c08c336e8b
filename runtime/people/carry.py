"""Boxes carried from one key frame to the next, by sparse Lucas-Kanade flow."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..base.errors import require
from ..frames.frame import Frame
from ..frames.people import People
from .motion import fine_luma

# Points on the head and trunk, as fractions of the box. Limbs swing, and the rest is background.
POINTS = np.array([(x, y) for x in (0.38, 0.5, 0.62) for y in (0.12, 0.22, 0.32, 0.42, 0.52)])


def carry(people: People, frames: Sequence[Frame]) -> People:
    """Move each box from the first frame to the last, by the median flow of its points."""
    solve = require("cv2").calcOpticalFlowPyrLK
    scale = np.tile(np.divide(fine_luma(frames[0]).shape[::-1], frames[0].size), 2)
    boxes = people.boxes * scale
    for before, after in pairwise(map(fine_luma, frames)):
        points = boxes[:, None, :2] + POINTS * (boxes[:, None, 2:] - boxes[:, None, :2])
        starts = points.reshape(-1, 2).astype(np.float32)
        ends, is_found, _ = solve(before, after, starts, None, winSize=(9, 9), maxLevel=2)
        steps = np.where(is_found, ends - starts, 0).reshape(points.shape)
        boxes += np.tile(np.median(steps, axis=1), 2)
    return People(boxes / scale, people.ids)
