"""Decisions and events as JSON Lines, or as CSV where the file's name ends in .csv."""

import csv
import io
import json
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, BinaryIO

from ..base.errors import GroupactError
from ..pipeline.decision import Answer
from ..pipeline.events import Event
from ..pipeline.sink import Sink


class RecordFile(Sink, AbstractContextManager):
    """Each line is one write, so a reader or a kill never meets half a record.

    The file is opened at the first answer, so a run that fails at the start leaves it as it was.
    """

    def __init__(self, path: Path, *, append: bool) -> None:
        self._path, self._append = path, append
        self._is_csv = path.suffix.lower() == ".csv"
        self._file: BinaryIO | None = None
        self._has_header = False

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def _opened(self) -> BinaryIO:
        if self._file is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("ab", 0) if self._append else self._path.open("wb", 0)
        return self._file

    def _write(self, record: dict[str, Any]) -> None:
        file = self._opened()
        if not self._is_csv:
            self._append_line(file, json.dumps(record).encode() + b"\n")
            return
        if not self._has_header:
            self._begin_table(file, _csv_line(list(record)))
        self._append_line(file, _csv_line(list(record.values())))

    def _append_line(self, file: BinaryIO, line: bytes) -> None:
        if (written := file.write(line)) < len(line):
            file.truncate(file.tell() - written)
            raise GroupactError(f"{self._path}: its disk is full. Free some space.")

    def _begin_table(self, file: BinaryIO, header: bytes) -> None:
        self._has_header = True
        if not self._path.stat().st_size:
            self._append_line(file, header)
            return
        with self._path.open("rb") as earlier:
            if earlier.readline() != header:
                raise GroupactError(
                    f"{self._path}: has other columns than this run's. Choose another file."
                )


class DecisionFile(RecordFile):
    def answer(self, answer: Answer) -> None:
        for record in (decision.to_record() for decision in answer.decisions):
            if self._is_csv:
                record["actors"] = len(record["actors"])
                record |= {f"score {name}": score for name, score in record.pop("scores").items()}
                if "box" in record:
                    record |= zip(
                        ("x1", "y1", "x2", "y2"), record.pop("box") or [None] * 4, strict=True
                    )
            self._write(record)


class EventFile(RecordFile):
    def answer(self, answer: Answer) -> None:
        self._opened()  # a run with no event must not leave an earlier run's

    def event(self, event: Event) -> None:
        if event.end is not None:
            self._write(event.to_record())


def _csv_line(cells: list[Any]) -> bytes:
    def as_text(cell: Any) -> Any:  # a spreadsheet would run these as formulas
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    line = io.StringIO()
    csv.writer(line).writerow(map(as_text, cells))
    return line.getvalue().encode(errors="surrogateescape")
