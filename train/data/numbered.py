"""What the two papers' data sets share: numbered frames, and boxes typed as numbers."""

import re
from pathlib import Path

import numpy as np

from ...runtime.base.errors import GroupactError
from ...runtime.base.tables import parse_number
from ...runtime.sources.images import list_images


def frame_positions(folder: Path) -> dict[int, int]:
    """Each frame number's index in the folder. Empty if one is missing, as times would be wrong."""
    images = list_images(folder) if folder.is_dir() else []
    numbers = [int(re.sub(r"\D", "", image.stem) or -2) for image in images]
    if numbers and numbers != list(range(numbers[0], numbers[0] + len(numbers))):
        return {}
    return {number: position for position, number in enumerate(numbers)}


def is_heading(fields: list[str]) -> bool:
    return sum(parse_number(field) is not None for field in fields) < 4


def corners(boxes: list[list[str]], place: str, layout: str) -> np.ndarray:
    """`[N, 4]` from left, top, width and height."""
    values = np.array([[parse_number(value) for value in box] for box in boxes], float)
    if np.isnan(values).any() or (values[:, 2:] < 0).any():
        raise GroupactError(f"{place}: a box is not four numbers with a positive size. {layout}")
    values[:, 2:] += values[:, :2]
    return values
