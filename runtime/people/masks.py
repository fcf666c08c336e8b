"""Which pixels of a group's crop are people: from a segmenter, or from the user's mask files."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np

from ..base.errors import GroupactError
from ..bundle.settings import InputSettings, SegmenterSettings
from ..frames.frame import Frame
from ..frames.group import Group, crop
from ..frames.resize import resize
from ..sources.images import MASK_MARK, SUFFIXES, read_image

Network = Callable[[Mapping[str, np.ndarray]], dict[str, np.ndarray]]


class Masker(Protocol):
    def __call__(self, frame: Frame, box: np.ndarray) -> np.ndarray:
        """Over the box, at any size: uint8 `[h, w]`, where 255 is surely a person."""


class Segmenter:
    def __init__(self, network: Network, settings: SegmenterSettings) -> None:
        self._network, self._size = network, (settings.height, settings.width)

    def __call__(self, frame: Frame, box: np.ndarray) -> np.ndarray:
        picture = resize(crop(frame.pixels, box), *self._size)
        shares = self._network({"picture": picture[None]})["mask"][0]
        return (255 * np.nan_to_num(shares).clip(0, 1)).round().astype(np.uint8)


def mask_file(picture: Path | None) -> Path | None:
    """`a.mask.png` beside `a.jpg`, in any letter case and image format."""
    if picture is None:
        return None
    folder = picture.parent
    found = _masks_in(folder, folder.stat().st_mtime_ns).get(picture.stem.casefold(), [])
    if len(found) > 1:
        raise GroupactError(
            f"{picture}: has two masks, {found[0].name} and {found[1].name}. Remove one."
        )
    return found[0] if found else None


@lru_cache(maxsize=16)
def _masks_in(folder: Path, _version: int) -> dict[str, list[Path]]:
    masks = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in SUFFIXES and (stem := path.stem.casefold()).endswith(MASK_MARK):
            masks[stem.removesuffix(MASK_MARK)].append(path)
    return masks


def masked_group(
    frame: Frame, box: np.ndarray, settings: InputSettings, masker: Callable[[], Masker] | None
) -> Group:
    """A mask file wins over `masker`, which is None for a model that sees no mask."""
    if masker is None:
        return Group(box, np.zeros((settings.height, settings.width), bool))
    file = mask_file(frame.path)
    shares = crop(_read_mask(file, frame), box) if file else masker()(frame, box)
    return Group(box, resize(np.dstack([shares] * 3), settings.height, settings.width)[0] > 127)


def _read_mask(path: Path, frame: Frame) -> np.ndarray:
    """Black is background. People are white, or any other value, as in a map of instances."""
    levels = read_image(path, as_mask=True).max(axis=2)
    if levels.shape[::-1] != frame.size:
        raise GroupactError(
            f"{path}: is {levels.shape[1]}×{levels.shape[0]}, but its picture is "
            f"{frame.size[0]}×{frame.size[1]}. Give a mask of the upright picture's size."
        )
    is_lossy = path.suffix.lower() in (".jpg", ".jpeg", ".webp")
    return (levels > (levels.max() // 2 if is_lossy else 0)) * np.uint8(255)


def no_segmenter(frame: Frame, box: np.ndarray) -> np.ndarray:
    name = (
        frame.path.with_suffix(f"{MASK_MARK}.png") if frame.path else f"Frame {frame.index}'s mask"
    )
    raise GroupactError(
        f"{name}: is missing, and the model has no segmenter. Add the mask, or name a model under "
        "[segmenter] in the recipe or with `groupact export --segmenter`."
    )
