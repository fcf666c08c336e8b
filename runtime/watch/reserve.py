"""Disk space that is set aside, so that a site can start and store alarms on a full disk."""

import shutil
from contextlib import suppress
from pathlib import Path

SIZE = 4 << 20


class Reserve:
    def __init__(self, store: Path) -> None:
        self._path = store / "reserve"

    @property
    def is_held(self) -> bool:
        """While it is not, what little space there is must not go on pictures."""
        return self._path.exists()

    def release(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def take_what_is_left(self) -> None:
        """At the end, when the database has given back its log, which the next start needs."""
        if not self.is_held:
            with suppress(OSError):
                self._path.write_bytes(bytes(SIZE))

    def review(self) -> None:
        """Give it up when the disk is nearly full, and take it again when there is room."""
        try:
            free = shutil.disk_usage(self._path.parent).free
            if free < SIZE / 4:
                self.release()
            elif free > 2 * SIZE and not self.is_held:
                self._path.write_bytes(bytes(SIZE))
        except OSError:
            self.release()
