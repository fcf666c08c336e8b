"""A frame with its answer drawn on it: people and scores, or each group's mask and activity."""

import numpy as np

from ...frames.frame import Frame
from ...pipeline.decision import Answer
from .canvas import WHITE, Canvas
from .overlay import activity_colour, draw_people, draw_zones, verdict


def draw(frame: Frame, earlier: Answer, later: Answer, panel: bool = True) -> np.ndarray:
    """A frame that lies between two answers, of either kind of model."""
    canvas = Canvas(frame.pixels, frame.pixel_aspect)
    nearer = min(earlier, later, key=lambda one: abs(one.decision.time - frame.time))
    if any(one.crop for one in (*earlier.subjects, *later.subjects)):
        _draw_groups(canvas, nearer)
    else:
        draw_people(canvas, frame, earlier, later, panel)
    draw_zones(canvas, frame, nearer)
    return canvas.pixels


def _draw_groups(canvas: Canvas, answer: Answer) -> None:
    pairs = [(s.crop, d) for s, d in zip(answer.subjects, answer.decisions, strict=True) if s.crop]
    for group, decision in pairs:
        canvas.tint(group.mask, group.box, activity_colour(decision))
        for actor in decision.actors:
            canvas.outline(actor.box, WHITE)
        canvas.outline(group.box, activity_colour(decision))
    for group, decision in pairs:
        canvas.tag(verdict(decision), group.box[0], group.box[1], activity_colour(decision))
