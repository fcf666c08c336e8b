"""Boxes from a MOTChallenge file: `frame, id, left, top, width, height`, frames from 1."""

import logging
import math
import re
import tempfile
import zipfile
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..base.errors import GroupactError
from ..base.limits import TABLE_BYTES, check_people
from ..base.tables import find_columns, parse_number, read_rows, read_text
from ..frames.people import NO_ID, People

log = logging.getLogger(__name__)

LAYOUT = "A row is frame, id, left, top, width, height, in pixels, with frames counted from 1."
NAMES = {
    "frame": ("frame", "frameid", "framenumber", "frameno"),
    "id": ("id", "trackid", "track", "objectid", "personid"),
    "left": ("bbleft", "left", "x1", "xmin", "x"),
    "top": ("bbtop", "top", "y1", "ymin", "y"),
    "width": ("bbwidth", "width", "w"),
    "height": ("bbheight", "height", "h"),
}
OPTIONAL = {"confidence": ("conf", "confidence", "score"), "class": ("classid", "class")}
ABSENT = 10**6  # a column that no row has
GROUND_TRUTH_COLUMNS = 9  # only then is the eighth a class
PERSON = re.compile(
    r"person|people|pedestrian|human|player|keeper|goalie|referee|coach|athlete|spectator|staff"
    r"|\b(wo)?m[ae]n\b|child|boy|girl|adult|\bfans?\b|guard|police|group",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Tracks(Mapping[int, People]):
    """The people in each frame that has any, by frame index from 0."""

    frames: np.ndarray  # int `[F]`, rising
    starts: np.ndarray  # int `[F + 1]`: each frame's first row
    boxes: np.ndarray  # corners `[N, 4]`
    ids: np.ndarray

    def __getitem__(self, frame: int) -> People:
        position = int(self.frames.searchsorted(frame))
        if position == len(self.frames) or self.frames[position] != frame:
            raise KeyError(frame)
        rows = slice(self.starts[position], self.starts[position + 1])
        return People(self.boxes[rows], self.ids[rows])

    def __iter__(self) -> Iterator[int]:
        return map(int, self.frames)

    def __len__(self) -> int:
        return len(self.frames)


def read_mot(path: Path, least_frame: int = 1) -> Tracks:
    """`path` may also be CVAT's export, as a zip or unpacked."""
    if path.is_dir():
        path = next((one for one in (path / "gt/gt.txt", path / "gt.txt") if one.exists()), path)
    if path.suffix.lower() == ".zip":
        return _read_zipped(path, least_frame)
    table = _read_table(path)
    frames, ids, sizes, lines = table[:, 0], table[:, 1], table[:, 4:6], table[:, 8]
    is_tiny = (sizes < 2).all(axis=1)
    faults = {
        "the frame is not a whole number from 1": (frames < least_frame) | _is_no_integer(frames),
        "the id is not a whole number": _is_no_integer(ids),
        "the width or height is not above zero": (sizes <= 0).any(axis=1),
        "the boxes are fractions of the picture": is_tiny & (is_tiny.mean() > 0.5),
    }
    for cause, rows in faults.items():
        if rows.any():
            raise GroupactError(f"{path}, line {lines[rows.argmax()]:.0f}: {cause}. {LAYOUT}")
    # A confidence of 0 marks a box to ignore, unless the writer left the whole column at 0.
    wanted = table[:, 6] != 0 if table[:, 6].any() else np.full(len(table), True)
    wanted[wanted] = _are_people(path, table[wanted, 7])
    order = _in_order(path, table, wanted)
    numbers, starts, counts = np.unique(frames[order], return_index=True, return_counts=True)
    check_people(path, counts.max())
    boxes = table[order, 2:6]
    boxes[:, 2:] += boxes[:, :2]
    starts = np.append(starts, len(order))
    return Tracks(numbers.astype(np.int64) - 1, starts, boxes, ids[order].astype(np.int64))


def _is_no_integer(values: np.ndarray) -> np.ndarray:
    return (values % 1 != 0) | (abs(values) > 2**53)


def _in_order(path: Path, table: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The wanted rows by frame and id, without repeats."""
    order = np.lexsort(table[:, 5::-1].T)
    order = order[wanted[order]]
    same = [np.diff(table[order, column]) == 0 for column in range(6)]
    is_repeat = np.logical_and.reduce(same)
    twice = same[0] & same[1] & ~is_repeat & (table[order[1:], 1] != NO_ID)
    if twice.any():
        one, other = sorted(table[order[twice.argmax() :][:2], 8])
        raise GroupactError(
            f"{path}, lines {one:.0f} and {other:.0f}: one id has two boxes in one frame. "
            f"Remove one, or use id {NO_ID} for people who are not tracked."
        )
    return order[np.append(True, ~is_repeat)]


def _are_people(path: Path, classes: np.ndarray) -> np.ndarray:
    """CVAT names its classes in labels.txt, one a line."""
    used, file = np.unique(classes).tolist(), path.with_name("labels.txt")
    if len(used) == 1:
        return np.full(len(classes), True)
    labels = [line.strip() for line in read_text(file).splitlines()] if file.is_file() else []
    names = dict(enumerate(filter(None, labels), 1))
    people = [one for one in used if PERSON.search(names.get(one, ""))]
    others = ", ".join(names.get(one, f"{one:g}") for one in used if one not in people)
    if not people:
        log.warning(
            "%s: all its classes (%s) are taken for people. If some are not, call the rest "
            "`person` in labels.txt beside it.",
            path,
            others,
        )
    elif others:
        log.warning("%s: boxes that are not of people are left out: %s.", path, others)
    return np.isin(classes, people or used)


def _read_zipped(path: Path, least_frame: int) -> Tracks:
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as export:
                for member in export.infolist():
                    name = Path(member.filename).name
                    if name in ("gt.txt", "labels.txt") and member.file_size <= TABLE_BYTES:
                        Path(folder, name).write_bytes(export.read(member))
        except (OSError, RuntimeError, zipfile.BadZipFile) as error:
            raise GroupactError(f"{path}: cannot be unpacked ({error}). Export it again.") from None
        try:
            return read_mot(Path(folder, "gt.txt"), least_frame)
        except GroupactError as error:
            raise GroupactError(str(error).replace(folder, str(path))) from None


def _read_table(path: Path) -> np.ndarray:
    """`[rows, 9]`: the six columns, the confidence, the class and the line's number."""
    header: list[int] | None = None
    values = array("d")
    for line, fields in read_rows(path):
        numbers = _numbers(fields)
        if numbers[0] is None and sum(number is not None for number in numbers) < 4:
            if len(fields) >= 6 and not any(numbers):
                header = _named_columns(fields, f"{path}, line {line}") or header
            elif values:
                raise GroupactError(f"{path}, line {line}: is not a row of numbers. {LAYOUT}")
            continue  # a title or a header
        columns = header or [*range(7), 7 if len(fields) == GROUND_TRUTH_COLUMNS else ABSENT]
        if len(fields) <= max(columns[:6]):
            raise GroupactError(f"{path}, line {line}: has only {len(fields)} values. {LAYOUT}")
        row = [numbers[column] if column < len(numbers) else None for column in columns]
        if None in row[:6]:
            column = row.index(None)
            raise GroupactError(
                f"{path}, line {line}: the {list(NAMES)[column]} {fields[columns[column]]!r} "
                f"is not a plain number. {LAYOUT}"
            )
        values.extend([1.0 if value is None else value for value in row])
        values.append(line)
    if not values:
        raise GroupactError(f"{path}: holds no boxes. {LAYOUT}")
    return np.frombuffer(values).reshape(-1, 9)


def _numbers(fields: list[str]) -> Sequence[float | None]:
    with suppress(ValueError):  # most rows are plain, and this is several times as fast
        if math.isfinite(sum(numbers := list(map(float, fields)))):
            return numbers
    return [parse_number(field) for field in fields]


def _named_columns(fields: list[str], place: str) -> list[int] | None:
    """Where a header puts each column, or None for a title."""
    found = find_columns(fields, NAMES | OPTIONAL)
    missing = [column for column in NAMES if column not in found]
    if len(missing) > 3:
        return None
    if missing:
        raise GroupactError(f"{place}: the header names no {missing[0]} column. {LAYOUT}")
    return [found.get(column, ABSENT) for column in NAMES | OPTIONAL]
