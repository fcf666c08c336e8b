"""An answer's key frame as a JPEG, for snapshots and the page."""

import io

import numpy as np
from PIL import Image

from ..outputs.render.group_overlay import draw
from ..pipeline.decision import Answer


def annotated(answer: Answer, width: int, *, panel: bool = False) -> bytes:
    return jpeg(draw(answer.window.key, answer, answer, panel=panel), width)


def jpeg(pixels: np.ndarray, width: int) -> bytes:
    """Shrunk by a whole factor, which is quick, to no less than `width`."""
    picture, content = Image.fromarray(pixels), io.BytesIO()
    picture.reduce(max(picture.width // width, 1)).save(content, "JPEG", quality=82)
    return content.getvalue()
