"""Drawing that scales with the picture, and touches only the pixels that it changes."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]
WHITE, MUTED, INK = (255, 255, 255), (178, 184, 194), (18, 20, 26)


@lru_cache(maxsize=1024)
def _lettering(text: str, size: int) -> np.ndarray:
    """Coverage from 0 to 1: `[H, W, 1]`."""
    font = ImageFont.load_default(size)
    image = Image.new("L", (round(font.getlength(text)) + 1, round(size * 1.25)))
    ImageDraw.Draw(image).text((0, 0), text, 255, font)
    return np.asarray(image, np.float32)[..., None] / 255


class Canvas:
    """A copy of a picture. Text sizes are in units of about a fortieth of its shorter side."""

    def __init__(self, picture: np.ndarray) -> None:
        self.pixels = np.array(picture, order="C")
        self.unit = max(min(picture.shape[:2]) / 42, 11)

    def measure(self, text: str, size: float) -> int:
        return _lettering(text, round(size * self.unit)).shape[1]

    def fill(self, box: Iterable[float], colour: Colour) -> None:
        self._region(box)[:] = colour

    def shade(self, box: Iterable[float]) -> None:
        region = self._region(box)
        region >>= 2
        region += 12

    def tint(self, mask: np.ndarray, x: int, y: int, colour: Colour) -> None:
        region = self._region((x, y, x + mask.shape[1], y + mask.shape[0]))
        mask = mask[: region.shape[0], : region.shape[1]]
        region[mask] = region[mask] // 2 + np.array(colour, np.uint8) // 2

    def outline(self, box: Iterable[float], colour: Colour) -> None:
        x1, y1, x2, y2 = map(round, box)
        line = max(round(self.unit / 9), 1)
        for x in (x1, x2 - line):
            self.fill((x, y1, x + line, y2), colour)
        for y in (y1, y2 - line):
            self.fill((x1, y, x2, y + line), colour)

    def tag(self, text: str, x: float, y: float, colour: Colour) -> None:
        """A label that stands on (x, y), moved inside the picture if need be."""
        margin, height = round(0.25 * self.unit), round(1.1 * self.unit)
        width = self.measure(text, 0.8) + 2 * margin
        x, y = max(min(round(x), self.pixels.shape[1] - width), 0), max(round(y) - height, 0)
        self.fill((x, y, x + width, y + height), colour)
        self.text(text, x + margin, y, 0.8, INK)

    def text(self, text: str, x: float, y: float, size: float, colour: Colour) -> None:
        coverage = _lettering(text, round(size * self.unit))
        x, y = round(x), round(y)
        region = self._region((x, y, x + coverage.shape[1], y + coverage.shape[0]))
        coverage = coverage[: region.shape[0], : region.shape[1]]
        region[:] = region + coverage * (np.array(colour, np.float32) - region)

    def _region(self, box: Iterable[float]) -> np.ndarray:
        x1, y1, x2, y2 = (max(round(edge), 0) for edge in box)
        return self.pixels[y1:y2, x1:x2]
