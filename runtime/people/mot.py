"""Boxes from a MOTChallenge file: `frame, id, left, top, width, height`, frames from 1."""

from pathlib import Path

import numpy as np

from ..base.errors import GroupactError
from ..base.limits import check_people
from ..base.tables import find_columns, parse_number, read_rows
from ..frames.people import NO_ID, People

LAYOUT = "A row is frame, id, left, top, width, height, in pixels, with frames counted from 1."
NAMES = {
    "frame": ("frame", "frameid", "framenumber", "frameno"),
    "id": ("id", "trackid", "track", "objectid", "personid"),
    "left": ("bbleft", "left", "x1", "xmin", "x"),
    "top": ("bbtop", "top", "y1", "ymin", "y"),
    "width": ("bbwidth", "width", "w"),
    "height": ("bbheight", "height", "h"),
}
CONFIDENCE = {"confidence": ("conf", "confidence", "score")}


def read_mot(path: Path) -> dict[int, People]:
    """The people in each frame that has any, by frame index from 0."""
    lines, table = _read_table(path)
    frames, ids, sizes = table[:, 0], table[:, 1], table[:, 4:6]
    faults = {
        "the frame is not a whole number from 1": (frames < 1) | (frames % 1 != 0),
        "the id is not a whole number": (ids % 1 != 0) | (abs(ids) > 2**53),
        "the width or height is not above zero": (sizes <= 0).any(axis=1),
        "the boxes are fractions of the picture": np.full(len(table), (sizes <= 1).all()),
    }
    for cause, rows in faults.items():
        if rows.any():
            raise GroupactError(f"{path}, line {lines[rows.argmax()]}: {cause}. {LAYOUT}")
    # A confidence of 0 marks a box to ignore, unless the writer left the whole column at 0.
    wanted = table[:, 6] != 0 if table[:, 6].any() else np.full(len(table), True)
    table, first = np.unique(table[wanted, :6], axis=0, return_index=True)
    twice = (np.diff(table[:, :2], axis=0) == 0).all(axis=1) & (table[1:, 1] != NO_ID)
    if twice.any():
        one, other = sorted(lines[wanted][first][twice.argmax() :][:2])
        raise GroupactError(
            f"{path}, lines {one} and {other}: one id has two boxes in one frame. "
            f"Remove one, or use id {NO_ID} for people who are not tracked."
        )
    check_people(path, np.unique(table[:, 0], return_counts=True)[1].max())
    table[:, 4:6] += table[:, 2:4]
    return {
        int(rows[0, 0]) - 1: People(rows[:, 2:6], rows[:, 1].astype(np.int64))
        for rows in np.split(table, np.flatnonzero(np.diff(table[:, 0])) + 1)
    }


def _read_table(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Line numbers, and the six columns and the confidence as `[rows, 7]`."""
    columns = list(range(7))
    lines: list[int] = []
    rows: list[list[float | None]] = []
    for line, fields in read_rows(path):
        numbers = [parse_number(field) for field in fields]
        if numbers[0] is None and sum(number is not None for number in numbers) < 4:
            if len(fields) >= 6 and not any(numbers):
                columns = _named_columns(fields, f"{path}, line {line}") or columns
            elif rows:
                raise GroupactError(f"{path}, line {line}: is not a row of numbers. {LAYOUT}")
            continue  # a title or a header
        if len(fields) <= max(columns[:6]):
            raise GroupactError(f"{path}, line {line}: has only {len(fields)} values. {LAYOUT}")
        for name, column in zip(NAMES, columns, strict=False):
            if numbers[column] is None:
                raise GroupactError(
                    f"{path}, line {line}: the {name} {fields[column]!r} is not a plain number. "
                    + LAYOUT
                )
        values = [numbers[column] if column < len(numbers) else None for column in columns]
        lines.append(line)
        rows.append(values)
    if not rows:
        raise GroupactError(f"{path}: holds no boxes. {LAYOUT}")
    return np.array(lines), np.nan_to_num(np.array(rows, float), nan=1.0)


def _named_columns(fields: list[str], place: str) -> list[int] | None:
    """Where a header puts each column, or None for a title."""
    found = find_columns(fields, NAMES | CONFIDENCE)
    missing = [column for column in NAMES if column not in found]
    if len(missing) > 3:
        return None
    if missing:
        raise GroupactError(f"{place}: the header names no {missing[0]} column. {LAYOUT}")
    return [found.get(column, len(fields)) for column in NAMES | CONFIDENCE]
