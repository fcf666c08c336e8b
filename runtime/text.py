"""Reading the text files that people type or save from a spreadsheet."""

import csv
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path

from .errors import GroupactError

HEADER_WITHIN = 30  # lines


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise GroupactError(f"{path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise GroupactError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from error


def read_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Line numbers and fields of a table, without empty rows, comments or empty outer cells."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        line = line.strip()
        # A comma comes last because it may be the decimal mark beside any of the others.
        separator = next((mark for mark in "\t;|," if mark in line), " ")
        if separator == "," and re.fullmatch(r"\S*[^,\s]( +[^,\s]\S*){3,}", line):
            separator = " "
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise GroupactError(
                f"{path}, line {number}: {error}. Is this the right file?"
            ) from error
        fields = [cell.strip() for cell in cells]
        filled = [position for position, field in enumerate(fields) if field]
        if filled and not fields[filled[0]].startswith("#"):
            yield number, fields[filled[0] : filled[-1] + 1]


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Line numbers and rows of a table with a header. `columns` gives each one's spellings."""
    lines = read_text(path).splitlines(keepends=True)
    for (above, line), separator in product(enumerate(lines[:HEADER_WITHIN], 1), "\t;,|"):  # noqa: B007
        header = next(
            csv.reader(
                [line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True
            ),
            [],
        )
        positions = find_columns(header, columns)
        if set(required) <= positions.keys():
            break
    else:
        raise GroupactError(
            f"{path}: has no header row that names {' and '.join(required)}. Add one."
        )
    reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            number, filled = above + reader.line_num, [cell for cell in cells if cell]
            is_remark = len(filled) == 1 and filled[0].startswith("#")
            if not filled or is_remark or find_columns(cells, columns) == positions:
                continue
            if any(cells[len(header) :]):
                raise GroupactError(
                    f"{path}, line {number}: has more cells than the header. "
                    f"Put quotes around those that hold {separator!r}."
                )
            cells += [""] * len(header)
            yield (
                number,
                {name: cells[positions[name]] if name in positions else "" for name in columns},
            )
    except csv.Error as error:
        raise GroupactError(
            f"{path}, line {above + reader.line_num}: {error}. Check its quotes."
        ) from error


def find_columns(header: Sequence[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """Where each column is, by its first spelling that occurs, whatever the case or punctuation."""
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in header]
    return {
        column: names.index(found[0])
        for column, spellings in columns.items()
        if (found := [name for name in spellings if name in names])
    }


def parse_number(field: str) -> float | None:
    """A finite number with a decimal point or comma, or None.

    `1,046` could be a thousand or one, so it is not read as either.
    """
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", field):
        return None
    try:
        value = float(field.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
