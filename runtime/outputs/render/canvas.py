"""Drawing that scales with the picture, and touches only the pixels that it changes."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import product

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...base.fonts import font_for

Colour = tuple[int, int, int]
WHITE, MUTED, INK = (255, 255, 255), (178, 184, 194), (18, 20, 26)


@lru_cache(maxsize=1024)
def _lettering(text: str, size: int) -> np.ndarray:
    """Coverage from 0 to 1: `[H, W, 1]`."""
    text = " ".join(text.split())
    file = font_for(text)
    font = ImageFont.truetype(file, size) if file else ImageFont.load_default(size)
    image = Image.new("L", (round(font.getlength(text)) + 1, round(size * 1.25)))
    ImageDraw.Draw(image).text((0, size), text, 255, font, anchor="ls")
    return np.asarray(image, np.float32)[..., None] / 255


class Canvas:
    """A copy of a picture, with square pixels. Sizes of text are in units of about a fortieth of
    its shorter side. `tint`, `outline`, `polygon` and `tag` take the source's own coordinates.
    """

    def __init__(self, picture: np.ndarray, pixel_aspect: float = 1.0) -> None:
        height, width = picture.shape[:2]
        if (shown := max(round(width * pixel_aspect), 1)) != width:
            picture = np.asarray(Image.fromarray(picture).resize((shown, height)))
        self.pixels, self._stretch = np.array(picture, order="C"), shown / width
        self.unit = max(min(picture.shape[:2]) / 42, 11)
        self._line = max(round(self.unit / 9), 1)

    def measure(self, text: str, size: float) -> int:
        return _lettering(text, round(size * self.unit)).shape[1]

    def fill(self, box: Iterable[float], colour: Colour) -> None:
        self._region(box)[:] = colour

    def shade(self, box: Iterable[float]) -> None:
        region = self._region(box)
        region >>= 2
        region += 12

    def tint(self, mask: np.ndarray, box: Iterable[float], colour: Colour) -> None:
        """`mask` is bool, and covers the box at any size."""
        region = self._region(self._placed(box))
        if region.size:
            mask = np.asarray(Image.fromarray(mask).resize(region.shape[1::-1]))
            region[mask] = region[mask] // 2 + np.array(colour, np.uint8) // 2

    def polygon(self, corners: np.ndarray, colour: Colour) -> None:
        height, width = self.pixels.shape[:2]
        points = corners * (self._stretch, 1)
        for start, end in zip(points, np.roll(points, 1, axis=0), strict=True):
            steps = min(int(np.abs(end - start).max()) + 2, 4 * (width + height))
            x, y = np.linspace(start, end, steps).round().astype(int).T
            inside = (x >= 0) & (x <= width) & (y >= 0) & (y <= height)
            for dx, dy in product(range(-self._line, self._line), repeat=2):
                rows, columns = (
                    (y[inside] + dy).clip(0, height - 1),
                    (x[inside] + dx).clip(0, width - 1),
                )
                self.pixels[rows, columns] = colour

    def outline(self, box: Iterable[float], colour: Colour) -> None:
        (x1, y1, x2, y2), line = self._placed(box), self._line
        for x in (x1, x2 - line):
            self.fill((x, y1, x + line, y2), colour)
        for y in (y1, y2 - line):
            self.fill((x1, y, x2, y + line), colour)

    def tag(self, text: str, x: float, y: float, colour: Colour) -> None:
        """A label that stands on (x, y), moved inside the picture if need be."""
        margin, height = round(0.25 * self.unit), round(1.1 * self.unit)
        width = self.measure(text, 0.8) + 2 * margin
        x, y = (
            max(min(round(x * self._stretch), self.pixels.shape[1] - width), 0),
            max(round(y) - height, 0),
        )
        self.fill((x, y, x + width, y + height), colour)
        self.text(text, x + margin, y, 0.8, INK)

    def text(self, text: str, x: float, y: float, size: float, colour: Colour) -> None:
        coverage = _lettering(text, round(size * self.unit))
        x, y = round(x), round(y)
        region = self._region((x, y, x + coverage.shape[1], y + coverage.shape[0]))
        coverage = coverage[: region.shape[0], : region.shape[1]]
        region[:] = region + coverage * (np.array(colour, np.float32) - region)

    def _placed(self, box: Iterable[float]) -> tuple[int, int, int, int]:
        x1, y1, x2, y2 = box
        return round(x1 * self._stretch), round(y1), round(x2 * self._stretch), round(y2)

    def _region(self, box: Iterable[float]) -> np.ndarray:
        x1, y1, x2, y2 = (max(round(edge), 0) for edge in box)
        return self.pixels[y1:y2, x1:x2]
