"""Decisions and events as JSON Lines, or as CSV where the file's name ends in .csv."""

import json
import shutil
from codecs import BOM_UTF8
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, BinaryIO

from ..base.errors import GroupactError
from ..base.files import refuse_other_kind, whole_file
from ..base.tables import csv_bytes
from ..pipeline.decision import Answer
from ..pipeline.events import Event
from ..pipeline.sink import Sink
from ..sources.container import VIDEO_SUFFIXES
from ..sources.images import SUFFIXES as PICTURE_SUFFIXES

# How a file that records may replace begins, by its suffix and otherwise.
STARTS = {".csv": rb'(\xef\xbb\xbf)?"?source"?[,;]', ".jsonl": rb"[^\0]*\Z"}
RECORD_START = rb'\{"source": '


class RecordFile(Sink, AbstractContextManager):
    """Each line is one write, so a reader or a kill never meets half a record.

    The file is opened at the first answer, so a run that fails at the start leaves it as it was.
    """

    def __init__(self, path: Path, *, append: bool) -> None:
        self._path, self._append = path, append
        self._is_csv = path.suffix.lower() == ".csv"
        if path.suffix.lower() in VIDEO_SUFFIXES | PICTURE_SUFFIXES or path.is_dir():
            raise GroupactError(
                f"{path}: is no name for records. End it in .jsonl or .csv; "
                "pictures and video go to --render."
            )
        refuse_other_kind(path, STARTS.get(path.suffix.lower(), RECORD_START))
        self._file: BinaryIO | None = None
        self._has_header = self._is_marked = False

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def _opened(self) -> BinaryIO:
        if self._file is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("ab", 0) if self._append else self._path.open("wb", 0)
        return self._file

    def _write(self, record: dict[str, Any]) -> None:
        if not self._is_csv:
            self._append_line(json.dumps(record).encode() + b"\n")
            return
        if not self._has_header:
            self._begin_table(csv_bytes([record]))
        self._append_line(csv_bytes([record.values()]))

    def _append_line(self, line: bytes) -> None:
        if self._is_csv and not (self._is_marked or line.isascii()):
            self._mark_for_excel()
        file = self._opened()
        if (written := file.write(line)) < len(line):
            file.truncate(file.tell() - written)
            raise GroupactError(f"{self._path}: its disk is full. Free some space.")

    def _begin_table(self, header: bytes) -> None:
        self._has_header = True
        self._opened()
        if not self._path.stat().st_size:
            self._append_line(header)
            return
        with self._path.open("rb") as earlier:
            first = earlier.readline()
        self._is_marked = first.startswith(BOM_UTF8)
        if first.removeprefix(BOM_UTF8) != header:
            raise GroupactError(
                f"{self._path}: has other columns than this run's. Choose another file."
            )

    def _mark_for_excel(self) -> None:
        """As `for_excel` does: the byte order mark goes in with the first letter beyond ASCII."""
        self._is_marked = True
        if not self._path.stat().st_size:
            self._opened().write(BOM_UTF8)
            return
        with (
            whole_file(self._path) as draft,
            draft.open("wb") as marked,
            self._path.open("rb") as plain,
        ):
            marked.write(BOM_UTF8)
            shutil.copyfileobj(plain, marked)
        self._opened().close()
        self._file, self._append = None, True


class DecisionFile(RecordFile):
    def answer(self, answer: Answer) -> None:
        for record in (decision.to_record() for decision in answer.decisions):
            if self._is_csv:
                record["actors"] = len(record["actors"])
                record |= {f"score {name}": score for name, score in record.pop("scores").items()}
                if "branches" in record:
                    record["branches"] = " ".join(record["branches"])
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
