"""A folder of images, or a single one, as a video."""

import math
import re
from collections.abc import Generator, Iterator
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np
from PIL import Image, ImageOps

from ..errors import GroupactError
from .frame import Frame

DEFAULT_FRAME_RATE = 25.0
SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"}


def list_images(folder: Path) -> list[Path]:
    """In the order a person would count them: 9.jpg before 10.jpg."""

    def counting_order(path: Path) -> list[str | int]:
        pieces = re.split(r"(\d+)", path.name.lower())
        return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)]

    images = (p for p in folder.iterdir() if p.suffix.lower() in SUFFIXES and p.name[0] != ".")
    return sorted(sorted(images), key=counting_order)


def read_image(path: Path) -> np.ndarray:
    """Upright RGB uint8 `[H, W, 3]`."""
    try:
        with Image.open(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
                return np.dstack([(np.asarray(image) >> 8).astype(np.uint8)] * 3)
            return np.array(image if image.mode == "RGB" else image.convert("RGB"))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise GroupactError(f"{path}: is not a readable image ({error}). Replace it.") from error


class ImageFolder:
    is_live = False

    def __init__(self, folder: Path, frame_rate: float) -> None:
        if not 0 < frame_rate < math.inf:
            raise GroupactError(f"{folder}: the frame rate must be above zero, not {frame_rate}.")
        self._paths = list_images(folder) if folder.is_dir() else [folder]
        if not self._paths:
            raise GroupactError(
                f"{folder}: holds no images. Give the folder that holds the frames, or a video."
            )
        self.name = str(folder)
        self.frame_rate = frame_rate
        self.length: int | None = len(self._paths)
        self.times = [index / frame_rate for index in range(len(self._paths))]

    def frames_from(self, time: float) -> Iterator[Frame]:
        return (frame for frame in self.frames() if frame.time >= time)

    def frames(self, stopping: Event | None = None) -> Generator[Frame, None, None]:
        for index, path in enumerate(self._paths):
            yield Frame(index, self.times[index], partial(read_image, path))
