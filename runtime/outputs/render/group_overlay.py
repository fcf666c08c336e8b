"""What is drawn for a still-image model: each group's mask, box and activity."""

import numpy as np
from PIL import Image

from ...frames.frame import Frame
from ...pipeline.decision import Answer
from .canvas import Canvas
from .overlay import PALETTE, annotate


def draw(frame: Frame, earlier: Answer, later: Answer, panel: bool = True) -> np.ndarray:
    """A frame that lies between two answers, of either kind of model."""
    if not any(one.crop for one in (*earlier.subjects, *later.subjects)):
        return annotate(frame, earlier.decision, later.decision, panel)
    answer = min(earlier, later, key=lambda one: abs(one.decision.time - frame.time))
    canvas = Canvas(frame.pixels)
    pairs = [(s.crop, d) for s, d in zip(answer.subjects, answer.decisions, strict=True) if s.crop]
    colours = [
        PALETTE[list(one.scores).index(str(one.activity)) % len(PALETTE)] for _, one in pairs
    ]
    for (group, decision), colour in zip(pairs, colours, strict=True):
        x1, y1, x2, y2 = group.box.tolist()
        mask = Image.fromarray(group.mask).resize((x2 - x1, y2 - y1))
        canvas.tint(np.asarray(mask), x1, y1, colour)
        for actor in decision.actors:
            canvas.outline(actor.box, (255, 255, 255))
        canvas.outline(group.box, colour)
    for (group, decision), colour in zip(pairs, colours, strict=True):
        canvas.tag(
            f"{decision.activity} {decision.confidence:.0%}", group.box[0], group.box[1], colour
        )
    return canvas.pixels
