"""The text files that people type or save from a spreadsheet."""

import csv
import io
import math
import re
import unicodedata
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, islice
from pathlib import Path

from .errors import GroupactError
from .limits import TABLE_BYTES, check_size

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what Excel and Notepad save
GIBBERISH = 0.2  # as another code page reads in cp1252
SEPARATORS = "\t;|, "  # a comma comes late because it may be the decimal mark beside the others
SAMPLE = 50  # rows in which to find the separator, the margin and the header
REMARK = re.compile(r"```|#(?![A-Z/0]+[!?]|N/A)|sep=.?$")  # but not a spreadsheet's #DIV/0!
DOUBTFUL = re.compile(r"-?(?!1\.000)[1-9](\d{0,2},|\.)\d{3}")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:([,.])\d{3})+(?!\1)[.,]\d+|\d{1,3}( \d{3})+([.,]\d+)?")
UNSEEN = re.compile(r"\0|\x1b\[[\d;]*m")  # padding and terminal colours, which would split a label
Row = tuple[int, list[str]]


def read_text(path: Path) -> str:
    from charset_normalizer import from_bytes

    try:
        check_size(path, TABLE_BYTES)
        readings = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=math.inf)
    except OSError as error:
        raise GroupactError(f"{path}: {error.strerror}. Check the path.") from error
    # By our order and not the library's, which takes some UTF-8 for cp1252.
    text = min(readings, key=lambda one: ENCODINGS.index(one.encoding), default=None)
    if text is None or (text.encoding == "cp1252" and text.chaos > GIBBERISH):
        raise GroupactError(f"{path}: is not text in a known encoding. Save it as UTF-8.")
    return str(text)


def read_rows(path: Path) -> Iterator[Row]:
    """Line numbers and cells of a table, without empty rows, remarks or empty outer columns."""
    text = read_text(path)
    separator = _separators(text)[0]
    return _with_plain_numbers(path, lambda: _rows(path, text, separator), separator)


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Line numbers and rows of a table with a header. `columns` gives each one's spellings."""
    text = read_text(path)
    headers = (
        (separator, line, cells)
        for separator in _separators(text)
        for line, cells in islice(_rows(path, text, separator, is_trial=True), SAMPLE)
        if set(required) <= find_columns(cells, columns).keys()
    )
    if not (found := next(headers, None)):
        raise GroupactError(
            f"{path}: has no header row that names {' and '.join(required)}. Add one."
        )
    separator, above, header = found
    positions = find_columns(header, columns)

    def named() -> Iterator[Row]:
        for line, cells in _rows(path, text, separator, has_header=True):
            if line <= above or find_columns(cells, columns) == positions:
                continue
            if len(cells) > len(header):
                raise GroupactError(
                    f"{path}, line {line}: has more cells than the header. "
                    f"Put quotes around those that hold {separator!r}."
                )
            cells += [""] * len(header)
            yield line, [cells[positions[name]] if name in positions else "" for name in columns]

    for line, cells in _with_plain_numbers(path, named, separator):
        yield line, dict(zip(columns, cells, strict=True))


def _lines(text: str) -> Iterator[str]:
    lines = re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", UNSEEN.sub("", text))
    return (line[0] for line in lines)


def _separators(text: str) -> list[str]:
    """Likeliest first: one that most lines have, outside quotes."""
    lines = (re.sub(r'"[^"]*"', "q", line).strip() for line in _lines(text))
    sample = list(islice((line for line in lines if line and not REMARK.match(line)), SAMPLE))

    def is_usual(separator: str) -> bool:
        having = [line for line in sample if separator in line]
        if separator == ",":  # as in "1 7 10,5 20", where it is the decimal mark
            having = [one for one in having if not re.fullmatch(r"\S*[^,\s]( +[^,\s]\S*){3,}", one)]
        return 2 * len(having) > len(sample) or (bool(having) and having[-1] is sample[-1])

    return sorted(SEPARATORS, key=lambda one: not is_usual(one))


def _rows(
    path: Path, text: str, separator: str, *, is_trial: bool = False, has_header: bool = False
) -> Iterator[Row]:
    """Under a header, a row of several cells is no remark, as `#1.mp4` may be a file's name."""

    def filled() -> Iterator[Row]:
        # A quote that is never closed swallows the blank lines that are added here.
        reader = csv.reader(chain(_lines(text), "\n\n"), delimiter=separator, skipinitialspace=True)
        line, cells = 0, list[str]()
        try:
            for cells in reader:
                start, line = line + 1, reader.line_num
                row = [cell.strip() for cell in cells]
                while row and not row[-1]:
                    row.pop()
                if row and (
                    not REMARK.match(row[0] or next(filter(None, row)))
                    or ((has_header or is_trial) and sum(map(bool, row)) > 1)
                ):
                    yield start, row
            if cells:
                line = start - 1
                raise csv.Error("a quote is never closed")
        except csv.Error as error:
            if not is_trial:
                raise GroupactError(f"{path}, line {line + 1}: {error}. Check the file.") from error

    rows = filled()
    first = list(islice(rows, SAMPLE))
    margin = min((next(n for n, cell in enumerate(cells) if cell) for _, cells in first), default=0)
    for line, cells in chain(first, rows):
        yield line, cells[margin:] if margin and not any(cells[:margin]) else cells


def _with_plain_numbers(
    path: Path, rows: Callable[[], Iterator[Row]], separator: str
) -> Iterator[Row]:
    """Spreadsheets write 1,282 or 1.282 for a thousand or for one. The other cells say which."""

    @cache
    def decimal_marks() -> set[str]:
        cells = (cell for _, row in rows() for cell in row if cell != "1.000")
        fractions = (re.fullmatch(r"-?\d+([.,])\d+", c) for c in cells if not DOUBTFUL.fullmatch(c))
        return {fraction[1] for fraction in fractions if fraction}

    for line, cells in rows():
        for position, cell in enumerate(() if separator in ", " else cells):
            if DOUBTFUL.fullmatch(cell):
                if decimal_marks() != {cell[-4]}:
                    raise GroupactError(
                        f"{path}, line {line}: {cell!r} could be a fraction or thousands. Save "
                        "numbers without a thousands mark, and fractions with two or four places."
                    )
                cells[position] = cell.replace(",", ".")
        yield line, cells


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
    field = unicodedata.normalize("NFKC", field)  # full-width digits, and no-break spaces
    if grouped := GROUPED.fullmatch(field):  # 1,234.5 and 1 234 can be read in only one way
        field = field.replace(grouped[1] or " ", "")
    elif re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", field):
        return None
    try:
        value = float(field.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """UTF-8 rows in which no text is one that a spreadsheet would run as a formula."""

    def as_text(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    lines = io.StringIO()
    csv.writer(lines).writerows(map(as_text, row) for row in rows)
    return lines.getvalue().encode(errors="surrogateescape")


def for_excel(table: bytes) -> bytes:
    """Excel reads UTF-8 only after a byte order mark. It trips other readers, so ASCII has none."""
    return table if table.isascii() or table.startswith(BOM_UTF8) else BOM_UTF8 + table
