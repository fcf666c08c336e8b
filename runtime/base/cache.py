"""Files that are slow to make and safe to lose: engines, compiled kernels, detections."""

import hashlib
import logging
import os
from functools import cache
from pathlib import Path
from typing import Literal

from .cache_limit import KINDS, Kind, limit_bytes, make_room, note_use
from .errors import GroupactError
from .files import whole_file

log = logging.getLogger(__name__)


def cache_folder(kind: Kind | Literal["starter"]) -> Path:
    """All but the starter bundle count towards the size limit."""
    limit_bytes()  # a faulty setting shows before the work, not at the first write
    return _root() / kind


def _root() -> Path:
    if own := os.environ.get("GROUPACT_CACHE"):
        return Path(own)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "groupact")


def _is_limited(folder: Path) -> bool:
    """A bundle keeps its engines in the same way, outside the limit."""
    root = _root()
    return any(one.name in KINDS and one.parent == root for one in (folder, folder.parent))


def digest(*parts: str | bytes) -> str:
    hashes = (hashlib.sha256(p.encode() if isinstance(p, str) else p).digest() for p in parts)
    return hashlib.sha256(b"".join(hashes)).hexdigest()[:16]


def identity(source: Path) -> str:
    """Changes when a file does, or any file in a folder."""
    files = sorted(filter(Path.is_file, source.iterdir())) if source.is_dir() else [source]
    return digest(*(f"{p.resolve()!r} {(s := p.stat()).st_size} {s.st_mtime_ns}" for p in files))


def store(folder: Path, key: str, suffix: str, content: bytes) -> Path:
    """The name carries the content's checksum, so damage shows without a second file."""
    path = folder / f"{key}.{digest(content)}.{suffix}"
    if is_limited := _is_limited(folder):
        note_use(_root(), path)  # before another process can see it
    with whole_file(path) as draft:
        draft.write_bytes(content)
    for older in set(_versions(folder, key, suffix)) - {path}:
        older.unlink(missing_ok=True)
    if is_limited:
        make_room(_root(), len(content))
    return path


def remember(folder: Path, key: str, suffix: str, content: bytes) -> None:
    """Store if possible. A full or read-only disk must not stop a run."""
    try:
        store(folder, key, suffix, content)
    except (OSError, GroupactError) as error:
        cause = error.__cause__ or error
        _warn_once(_root(), getattr(cause, "strerror", None) or str(cause))


@cache
def _warn_once(root: Path, cause: str) -> None:
    log.warning(
        "%s: the cache cannot be written (%s), so work will be repeated. "
        "Set GROUPACT_CACHE to a folder that can.",
        root,
        cause,
    )


def recall(folder: Path, key: str, suffix: str) -> bytes | None:
    """What was stored under this key, unless it is missing or damaged."""
    for path in _versions(folder, key, suffix):
        try:
            content = path.read_bytes()
        except OSError:  # another process has just replaced or evicted it
            continue
        if path.name == f"{key}.{digest(content)}.{suffix}":
            if _is_limited(folder):
                note_use(_root(), path)
            return content
    return None


def _versions(folder: Path, key: str, suffix: str) -> list[Path]:
    return sorted(folder.glob(f"{key}.{'?' * 16}.{suffix}"))
