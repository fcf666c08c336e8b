"""Arrays that are slow to make and needed again, in a temporary file that has no name."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Hashable, Sequence

import numpy as np

MOST_BYTES = 4 << 30


class Spool:
    """It keeps what fits in a quarter of the free space. The caller makes the rest again."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._room = min(MOST_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 4)
        self._places: dict[Hashable, tuple[int, int]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._places

    def keep(self, key: Hashable, arrays: Sequence[np.ndarray]) -> None:
        start = self._file.seek(0, os.SEEK_END)
        if start + sum(one.nbytes for one in arrays) <= self._room:
            try:
                for one in arrays:
                    np.save(self._file, one)
            except OSError:  # the disk has filled since, or has a quota
                self._room = 0
                return
            self._places[key] = start, len(arrays)

    def read(self, key: Hashable) -> list[np.ndarray]:
        start, count = self._places[key]
        self._file.seek(start)
        return [np.load(self._file) for _ in range(count)]
