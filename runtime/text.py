"""Reading the text files that people type or save from a spreadsheet."""

import csv
import math
import re
from collections.abc import Iterator
from pathlib import Path

from .errors import GroupactError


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
