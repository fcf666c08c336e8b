"""Keeping the cache within its size, among any number of processes.

An entry's modification time is its last use. `jobs/room` counts down the bytes that may still be
written, so the cache is listed only when they run out. Each process names the entries that it has
used in a file beside that one, which it holds locked for as long as it lives.
"""

import fcntl
import fnmatch
import logging
import math
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Literal, get_args

from .errors import GroupactError
from .files import DRAFT

log = logging.getLogger(__name__)

LIMIT_VARIABLE, DEFAULT_GIGABYTES = "GROUPACT_CACHE_GB", 20
# Nothing else is counted or removed, since the cache's folder may hold a user's own files.
Kind = Literal[
    "detections", "detectors", "engines", "features", "kernels", "masks", "openvino", "scenes"
]
KINDS = get_args(Kind)
ENTRY = f"*.{'[0-9a-f]' * 16}.*"
JOB = ".used"
STALE_SECONDS = 24 * 3600  # by then a draft's writer is dead
SLACK = 0.1  # of the limit is freed beyond need, so that listings are rare
BLOCK_BYTES = 4096  # what the smallest file takes on a disk


def limit_bytes() -> int:
    text = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_GIGABYTES)
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return round(float(text) * 1e9)
    raise GroupactError(f"{LIMIT_VARIABLE}={text}: is no size. Give gigabytes, such as 20 or 0.5.")


def note_use(root: Path, entry: Path) -> None:
    """Make an entry the newest, and spare it while this process lives."""
    with suppress(OSError):  # a read-only cache still serves
        job, listed = _job(root)
        if entry.name not in listed:
            listed.add(entry.name)
            os.write(job, os.fsencode(entry.name) + b"\n")
    with suppress(OSError):
        os.utime(entry)


def make_room(root: Path, size: int) -> None:
    """Count an entry that has just been written, and evict others if it passed the limit."""
    limit = limit_bytes()
    with _locked(root) as file:
        try:
            counted_for, room = map(int, file.read().split())
        except ValueError:
            counted_for = room = 0
        room -= _on_disk(size)
        if room < 0 or counted_for != limit:
            room = _evict(root, limit)
        file.truncate(0)
        file.write(b"%d %d" % (limit, room))


def _evict(root: Path, limit: int) -> int:
    """Returns the room until the next listing."""
    entries, slack = sorted(_entries(root)), round(SLACK * limit)
    total, in_use = sum(size for _, size, _ in entries), _in_use(root)
    for _, size, path in entries:
        if total > limit - slack and path.name not in in_use:
            with suppress(OSError):
                path.unlink(missing_ok=True)
                total -= size
    if total > limit:
        _say_full(root)
    return max(limit - total, slack)


@cache
def _say_full(root: Path) -> None:
    log.info("%s: running jobs use more than %s allows. It shrinks later.", root, LIMIT_VARIABLE)


def _entries(root: Path) -> Iterator[tuple[int, int, Path]]:
    """Each one's last use, size and path. Drafts that a killed process left go on the way."""
    for folder, folders, names in (one for kind in KINDS for one in os.walk(root / kind)):
        drafts = [name for name in folders if name.startswith(".") and name.endswith(DRAFT)]
        for name in drafts:
            folders.remove(name)
            with suppress(OSError):
                if time.time() - Path(folder, name).stat().st_mtime > STALE_SECONDS:
                    shutil.rmtree(Path(folder, name))
        for path in (Path(folder, name) for name in fnmatch.filter(names, ENTRY)):
            with suppress(OSError):
                status = path.stat()
                yield status.st_mtime_ns, _on_disk(status.st_size), path


def _on_disk(size: int) -> int:
    return math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES


@cache
def _job(root: Path) -> tuple[int, set[str]]:
    """This process's list, open and locked, and the names that are in it."""
    with _locked(root):  # until it is locked, another process would take it for a dead one's
        _running_jobs(root)
        descriptor, _ = tempfile.mkstemp(JOB, dir=root / "jobs")
        os.fchmod(descriptor, 0o644)  # users who share a cache must see each other's lists
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor, set()


def _in_use(root: Path) -> set[str]:
    return {os.fsdecode(n) for job in _running_jobs(root) for n in job.read_bytes().splitlines()}


def _running_jobs(root: Path) -> list[Path]:
    """The lists of those that have ended, however they did, are removed."""
    running = []
    for path in (root / "jobs").glob(f"*{JOB}"):
        with suppress(OSError), path.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                running.append(path)
            else:
                path.unlink()
    return running


@contextmanager
def _locked(root: Path) -> Iterator[IO[bytes]]:
    (root / "jobs").mkdir(parents=True, exist_ok=True)
    with (root / "jobs" / "room").open("a+b", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            file.seek(0)
            yield file
        finally:  # closing is not enough if another thread has forked meanwhile
            fcntl.flock(file, fcntl.LOCK_UN)
