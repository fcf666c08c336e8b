"""Alarms, their reviews and their undelivered messages in SQLite, with their files beside it."""

import logging
import shutil
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import fields
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from ..base.errors import GroupactError
from .alarm import Alarm, Review, utc
from .schema import upgrade

log = logging.getLogger(__name__)

DATABASE = "alarms.sqlite"
NAMES = [field.name for field in fields(Alarm)]
COLUMNS = ", ".join(f'"{name}"' for name in NAMES)
PRUNABLE = '"end" IS NOT NULL AND (review IS NULL OR exported)'
BATCH = 500  # rows at a time, so that nobody waits long for the lock
ROOM = 2 << 20  # bytes of free pages in the database: about a thousand alarms and their messages
LOG_PAGES = 100  # at which the write-ahead log starts again, well within what ROOM made it


class Store(AbstractContextManager):
    """Any thread may call it, and other processes may have the same store open."""

    def __init__(self, folder: str | Path, *, create: bool = False) -> None:
        self.folder = Path(folder)
        self.revision = 0  # rises when this process changes an alarm
        self._lock = threading.RLock()
        self._has_room = False  # the log is new at each start
        path = self.folder / DATABASE
        if not create and not path.is_file():
            raise GroupactError(f"{folder}: holds no {DATABASE}. Give the `store` of a site file.")
        try:
            self.folder.mkdir(mode=0o750, parents=True, exist_ok=True)
            self._database = _connect(path)
            upgrade(self._database)
            if create:
                self._database.execute("PRAGMA journal_mode = WAL")
            self._database.execute(f"PRAGMA wal_autocheckpoint = {LOG_PAGES}")
        except (OSError, ValueError, sqlite3.Error) as error:
            raise GroupactError(
                f"{path}: cannot be opened ({error}). Check the path, its owner and the disk."
            ) from error

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._database.close()

    def save(self, alarm: Alarm, messages: Iterable[tuple[str, str]] = ()) -> None:
        """Add an alarm, or note its end, together with what each channel must be told of it."""
        with self._changing() as database:
            database.execute(
                f"INSERT INTO alarms ({COLUMNS}, bytes) VALUES ({'?, ' * len(NAMES)}?) "
                'ON CONFLICT (id) DO UPDATE SET "end" = excluded."end", '
                "confidence = excluded.confidence",
                (*vars(alarm).values(), self._size(alarm.snapshot, alarm.clip)),
            )
            database.executemany("INSERT INTO outbox (channel, message) VALUES (?, ?)", messages)

    def set_clip(self, alarm: Alarm) -> bool:
        """Whether the alarm is still there."""
        with self._changing() as database:
            changed = database.execute(
                "UPDATE alarms SET clip = ?, lead = ?, bytes = ?, exported = 0 WHERE id = ?",
                (alarm.clip, alarm.lead, self._size(alarm.snapshot, alarm.clip), alarm.id),
            )
        return bool(changed.rowcount)

    def set_seen(self, ids: Iterable[str]) -> None:
        now = utc(datetime.now(timezone.utc))
        with self._using() as database:
            database.executemany("UPDATE alarms SET seen = ? WHERE id = ?", [(now, i) for i in ids])

    def review(self, id: str, review: Review | None, actual: str | None = None) -> None:
        """`actual` is what a wrong alarm really was. None for `review` takes the review back."""
        with self._changing() as database:
            database.execute(
                "UPDATE alarms SET review = :review, exported = 0, actual = CASE :review "
                "WHEN 'right' THEN activity WHEN 'wrong' THEN :actual END WHERE id = :id",
                {"id": id, "review": review, "actual": actual},
            )

    def set_exported(self, alarms: Iterable[Alarm]) -> None:
        """But not one whose review or end has changed since it was read."""
        with self._using() as database:
            database.executemany(
                "UPDATE alarms SET exported = 1 "
                'WHERE id = ? AND review IS ? AND actual IS ? AND "end" IS ?',
                [(one.id, one.review, one.actual, one.end) for one in alarms],
            )

    def get(self, id: str) -> Alarm | None:
        return next(iter(self._select("id = ?", [id])), None)

    def newest(
        self,
        *,
        camera: str | None = None,
        activity: str | None = None,
        review: str | None = None,
        before: tuple[str, str] | None = None,
        limit: int = 50,
    ) -> list[Alarm]:
        """`review` may also be "none". `before` is a start and an id, as of the last one listed."""
        tests: dict[str, Sequence[Any] | None] = {
            "camera = ?": [camera] if camera else None,
            "activity = ?": [activity] if activity else None,
            "review IS ?": [None if review == "none" else review] if review else None,
            "(start, id) < (?, ?)": before,
        }
        chosen = {test: values for test, values in tests.items() if values}
        return self._select(
            f"{' AND '.join(chosen) or 1} ORDER BY start DESC, id DESC LIMIT ?",
            [*(value for values in chosen.values() for value in values), limit],
        )

    def __iter__(self) -> Iterator[Alarm]:
        """Oldest first."""
        after, query = ("", ""), f"(start, id) > (?, ?) ORDER BY start, id LIMIT {BATCH}"
        while alarms := self._select(query, after):
            yield from alarms
            after = (alarms[-1].start, alarms[-1].id)

    def unended(self) -> list[tuple[Alarm, str]]:
        """Each with the time at which it was last seen."""
        query = f'SELECT {COLUMNS}, max(start, ifnull(seen, start)) FROM alarms WHERE "end" IS NULL'
        return [(Alarm(*row[:-1]), row[-1]) for row in self._rows(query)]

    def count_unreviewed(self) -> int:
        return self._rows("SELECT count(*) FROM alarms WHERE review IS NULL")[0][0]

    def distinct(self, column: str) -> list[str]:
        assert column in ("camera", "activity")
        return [name for (name,) in self._rows(f"SELECT DISTINCT {column} FROM alarms ORDER BY 1")]

    def next_message(self, channel: str, after: int) -> tuple[int, str] | None:
        query = "SELECT number, message FROM outbox WHERE channel = ? AND number > ? ORDER BY 1"
        return next(iter(self._rows(f"{query} LIMIT 1", (channel, after))), None)

    def count_messages(self, channel: str) -> int:
        return self._rows("SELECT count(*) FROM outbox WHERE channel = ?", [channel])[0][0]

    def drop_message(self, number: int) -> None:
        with self._using() as database:
            database.execute("DELETE FROM outbox WHERE number = ?", [number])

    def prune(self, days: float, size: float) -> None:
        """Remove the oldest alarms, until none is older than `days` and the files fit in `size`."""
        oldest = utc(datetime.now(timezone.utc) - timedelta(days))
        excess = self._rows("SELECT total(bytes) FROM alarms")[0][0] - size
        query = f"SELECT id, start, bytes FROM alarms WHERE {PRUNABLE} ORDER BY start LIMIT {BATCH}"
        while True:
            with self._using() as database:
                database.execute("BEGIN IMMEDIATE")  # or a review could come in between
                doomed = []
                for id, start, taken in database.execute(query).fetchall():
                    if start >= oldest and excess <= 0:
                        break
                    doomed.append(id)
                    excess -= taken
                # Files first: that makes room on a full disk, and a kill leaves no orphan.
                for id in doomed:
                    for name in media_paths(id):
                        (self.folder / name).unlink(missing_ok=True)
                    database.execute("DELETE FROM alarms WHERE id = ?", [id])
                self.revision += bool(doomed)
            for day in {id[:8] for id in doomed}:
                with suppress(OSError):  # unless it is empty
                    (self.folder / day).rmdir()
            if len(doomed) < BATCH:
                return

    def make_room(self) -> None:
        """Grow the database and its log ahead of need. Whatever fills a disk would take any space
        that is given back to it, but cannot take the free pages inside these files.
        """
        query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
        if self._has_room and self._rows(query)[0][0] > ROOM / 2:
            return
        with self._using() as database:
            database.execute("INSERT INTO outbox VALUES (NULL, '', randomblob(?))", [ROOM])
        with self._using() as database:
            database.execute("DELETE FROM outbox WHERE channel = ''")
        self._has_room = True

    def _size(self, *names: str | None) -> int:
        paths = (self.folder / name for name in names if name)
        return sum(path.stat().st_size for path in paths if path.exists())

    def _select(self, condition: str, values: Sequence[Any]) -> list[Alarm]:
        rows = self._rows(f"SELECT {COLUMNS} FROM alarms WHERE {condition}", values)
        return [Alarm(*row) for row in rows]

    def _rows(self, query: str, values: Sequence[Any] = ()) -> list[Any]:
        with self._using() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            with self._using(is_synced=True) as database:
                yield database
            self.revision += 1

    @contextmanager
    def _using(self, is_synced: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction. Alarms and reviews are synced; a power cut may undo the bookkeeping."""
        try:
            with self._lock, self._database:
                self._database.execute(f"PRAGMA synchronous = {'FULL' if is_synced else 'NORMAL'}")
                yield self._database
        except (sqlite3.Error, OSError) as error:
            raise GroupactError(
                f"{self.folder / DATABASE}: {error}. Check the disk and its free space."
            ) from error


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, check_same_thread=False)
    try:
        database.execute("PRAGMA schema_version")
    except sqlite3.OperationalError:
        database.close()
        if shutil.disk_usage(path.parent).free > ROOM:
            raise
        # Sharing a database takes a file. A site must be watched even with no room for that.
        log.warning("%s: the disk is full, so no other process can open it until this ends.", path)
        database = sqlite3.connect(path, check_same_thread=False)
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
    return database


def media_paths(id: str) -> tuple[str, str]:
    """Of the snapshot and the clip. An id begins with its day, and each day has a folder."""
    return f"{id[:8]}/{id}.jpg", f"{id[:8]}/{id}.mp4"


def read_alarms(store: str | Path) -> Iterator[Alarm]:
    """Every alarm of a store, oldest first. It may be in use."""
    with Store(store) as opened:
        yield from opened
