"""Reading the text files that people type or save from a spreadsheet."""

import csv
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path

from .errors import GroupactError
from .limits import TABLE_BYTES, check_size

HEADER_WITHIN = 30  # lines
REMARK = re.compile(r"```|#(?![A-Z/0]+[!?]|N/A)")  # but not a spreadsheet's #DIV/0!
Row = tuple[int, list[str]]


def read_text(path: Path) -> str:
    try:
        check_size(path, TABLE_BYTES)
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise GroupactError(f"{path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise GroupactError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from error


def read_rows(path: Path) -> list[Row]:
    """Line numbers and fields of a table, without empty rows, remarks or empty outer columns."""
    rows, separators = [], set()
    for number, line in enumerate(read_text(path).splitlines(), 1):
        line = line.strip(" ")
        # A comma comes last because it may be the decimal mark beside any of the others.
        separator = next((mark for mark in "\t;|," if mark in line.rstrip()), " ")
        if separator == "," and re.fullmatch(r"\S*[^,\s]( +[^,\s]\S*){3,}", line):
            separator = " "
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise GroupactError(
                f"{path}, line {number}: {error}. Is this the right file?"
            ) from error
        fields = [cell.strip() for cell in cells]
        while fields and not fields[-1]:
            fields.pop()
        if fields and not REMARK.match(next(filter(None, fields))):
            rows.append((number, fields))
            separators.add(separator)
    while rows and not any(fields[0] for _, fields in rows):
        rows = [(number, fields[1:]) for number, fields in rows]
    return _with_plain_numbers(path, rows) if separators & {*";\t|"} else rows


def _with_plain_numbers(path: Path, rows: list[Row]) -> list[Row]:
    """Spreadsheets write 1,282 or 1.282 for a thousand or for one. The other cells say which."""
    cells = {cell for _, fields in rows for cell in fields if "," in cell or "." in cell}
    doubtful = {c for c in cells if re.fullmatch(r"-?[1-9](\d{0,2},|\.)\d{3}", c) and c != "1.000"}
    marks = {
        m[1] for c in cells - doubtful - {"1.000"} if (m := re.fullmatch(r"-?\d+([.,])\d+", c))
    }
    for number, fields in rows if doubtful else ():
        for position, cell in enumerate(fields):
            if cell in doubtful and marks != {cell[-4]}:
                raise GroupactError(
                    f"{path}, line {number}: {cell!r} could be a fraction or thousands. "
                    "Save numbers without a thousands mark, and fractions with two or four places."
                )
            fields[position] = cell.replace(",", ".") if cell in doubtful else cell
    return rows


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
    rows: list[Row] = []
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            number, filled = above + reader.line_num, [cell for cell in cells if cell]
            is_remark = len(filled) == 1 and REMARK.match(filled[0])
            if not filled or is_remark or find_columns(cells, columns) == positions:
                continue
            if any(cells[len(header) :]):
                raise GroupactError(
                    f"{path}, line {number}: has more cells than the header. "
                    f"Put quotes around those that hold {separator!r}."
                )
            cells += [""] * len(header)
            rows.append((number, [cells[positions[n]] if n in positions else "" for n in columns]))
    except csv.Error as error:
        raise GroupactError(
            f"{path}, line {above + reader.line_num}: {error}. Check its quotes."
        ) from error
    for number, cells in rows if separator == "," else _with_plain_numbers(path, rows):
        yield number, dict(zip(columns, cells, strict=True))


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
