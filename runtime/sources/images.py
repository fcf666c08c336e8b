"""A folder of images, or a single one, as a video."""

import logging
import re
from collections.abc import Generator
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np
from PIL import Image, ImageOps

from ..base.errors import GroupactError
from ..base.limits import check_picture
from ..frames.frame import Frame
from ..frames.notices import Notice
from .source import Recording

log = logging.getLogger(__name__)

DEFAULT_FRAME_RATE = 25.0
SUFFIXES = {
    ".avif",
    ".bmp",
    ".jfif",
    ".jpeg",
    ".jpg",
    ".png",
    ".pgm",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
}
UNREADABLE = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)
MASK_MARK = ".mask"  # a.mask.png is the mask of a.jpg, and no picture itself


def is_picture(path: Path) -> bool:
    is_mask = path.stem.lower().endswith(MASK_MARK)
    return path.suffix.lower() in SUFFIXES and path.name[0] != "." and not is_mask


def is_animation(path: Path) -> bool:
    """The further pictures in a JPEG or TIFF are previews or pages."""
    with suppress(*UNREADABLE), Image.open(path) as image:
        return image.format in ("PNG", "WEBP", "AVIF") and getattr(image, "is_animated", False)
    return False


def list_images(folder: Path) -> list[Path]:
    """In the order a person would count them: 9.jpg before 10.jpg."""

    def counting_order(path: Path) -> list[str | int]:
        pieces = re.split(r"(\d+)", path.name.lower())
        return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)]

    return sorted(sorted(filter(is_picture, folder.iterdir())), key=counting_order)


def numbers_in(pictures: list[Path]) -> list[int] | None:
    """The last number in each one's name, if each has its own."""
    found = (re.findall(r"[0-9]{1,15}", path.stem) for path in pictures)
    numbers = [int(digits[-1]) for digits in found if digits]
    return numbers if len(set(numbers)) == len(pictures) else None


def read_image(path: Path, as_mask: bool = False) -> np.ndarray:
    """Upright RGB uint8 `[H, W, 3]`. What is transparent becomes white, or black in a mask."""
    try:
        with Image.open(path) as image:
            check_picture(path, *image.size)
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
                deep = np.asarray(image)
                is_labels = as_mask and deep.max() < 256
                return np.dstack([(deep if is_labels else deep >> 8).astype(np.uint8)] * 3)
            if image.has_transparency_data:
                ground = Image.new("RGBA", image.size, "black" if as_mask else "white")
                return np.array(Image.alpha_composite(ground, image.convert("RGBA")).convert("RGB"))
            return np.array(image if image.mode == "RGB" else image.convert("RGB"))
    except UNREADABLE as error:
        raise GroupactError(f"{path}: is not a readable image ({error}). Replace it.") from error


class ImageFolder(Recording):
    def __init__(self, folder: Path, frame_rate: float) -> None:
        self.paths = list_images(folder) if folder.is_dir() else [folder]
        if not self.paths:
            raise GroupactError(
                f"{folder}: holds no images. Give the folder that holds the frames, or a video."
            )
        self.name = str(folder)
        self.frame_rate = frame_rate
        self.length: int | None = len(self.paths)
        self._times = [index / frame_rate for index in range(len(self.paths))]

    @property
    def times(self) -> list[float]:
        return self._times

    def frames(self) -> Generator[Frame, None, None]:
        for index, path in enumerate(self.paths):
            yield Frame(index, self.times[index], partial(read_image, path), path=path)

    def read(self, stopping: Event) -> Generator[Frame | Notice, None, None]:
        """An unreadable picture is named and passed over, unless they all are."""
        failures = 0
        for item in super().read(stopping):
            try:
                if isinstance(item, Frame):
                    item.picture = item.pixels
            except GroupactError as error:
                failures += 1
                if failures == len(self.paths):
                    raise
                log.warning("%s It is passed over.", error)
            else:
                yield item
