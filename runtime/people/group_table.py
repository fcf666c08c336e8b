"""Group boxes as columns of a table."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..base.errors import GroupactError
from ..base.limits import check_people
from ..base.tables import parse_number, read_table, read_text
from ..frames.people import People
from ..sources.images import SUFFIXES, is_picture

PICTURE = ("image", "file", "filename", "path", "photo", "picture")
BOX_COLUMNS = {
    "left": ("x1", "xmin", "left", "x"),
    "top": ("y1", "ymin", "top", "y"),
    "right": ("x2", "xmax", "right"),
    "bottom": ("y2", "ymax", "bottom"),
    "width": ("width", "w"),
    "height": ("height", "h"),
}
LAYOUT = "A box is x1, y1, x2, y2, or left, top, width, height, in pixels."


def box_of(row: Mapping[str, str], place: str) -> tuple[float, ...] | None:
    """Corners, or None if the row has no box. Beside corners, a width is the picture's."""
    if not any(row[name] for name in ("left", "top", "right", "bottom")):
        return None
    has_corners = bool(row["right"] or row["bottom"])
    numbers = []
    for name in ("left", "top", *(("right", "bottom") if has_corners else ("width", "height"))):
        if (number := parse_number(row[name])) is None:
            raise GroupactError(
                f"{place}: the box's {name}, {row[name]!r}, is no plain number. {LAYOUT}"
            )
        numbers.append(number)
    x1, y1, x2, y2 = numbers
    x2, y2 = (x2, y2) if has_corners else (x1 + x2, y1 + y2)
    if x2 - x1 <= 1 or y2 - y1 <= 1 or max(x2 - x1, y2 - y1) < 2:
        raise GroupactError(f"{place}: the box is empty, or is in fractions. {LAYOUT}")
    return x1, y1, x2, y2


def names_pictures(table: Path) -> bool:
    """Whether a boxes file is such a table, and not a MOT file, which has only numbers."""
    if table.is_dir() or table.suffix.lower() == ".zip":  # CVAT's export
        return False
    text = read_text(table).lower()
    return any(suffix in text for suffix in SUFFIXES)


def read_groups(table: Path) -> dict[Path, People]:
    """Each picture's group boxes, by its resolved path. Paths start from the table's folder."""
    boxes = defaultdict(list)
    for line, row in read_table(table, {"image": PICTURE} | BOX_COLUMNS, ("image", "left", "top")):
        place = f"{table}, line {line}"
        if not is_picture(Path(row["image"])) or (box := box_of(row, place)) is None:
            raise GroupactError(f"{place}: needs a picture's name and a box. {LAYOUT}")
        boxes[(table.parent / row["image"].replace("\\", "/")).resolve()].append(box)
    check_people(table, max(map(len, boxes.values()), default=0))
    return {path: People(np.array(rows), np.arange(len(rows))) for path, rows in boxes.items()}
