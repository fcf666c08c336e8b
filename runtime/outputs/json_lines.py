"""Decisions as JSON Lines."""

import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TextIO

from ..decision import Decision


class JsonLines(AbstractContextManager):
    """Writes to `path`, or to standard output, and flushes every line.

    The file is opened at the first record, so a run that fails at the start leaves it as it was.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._file: TextIO | None = None

    def write(self, decision: Decision) -> None:
        if self._path and not self._file:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("w", encoding="utf-8")
        file = self._file or sys.stdout
        file.write(decision.to_json() + "\n")
        file.flush()

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()
