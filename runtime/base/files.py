"""Outputs that appear whole or not at all."""

import errno
import glob
import io
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import GroupactError

DRAFT = ".draft"


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A free path on `path`'s file system. Whatever is still there at the end is removed."""
    path = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(DRAFT, f".{path.name}.", path.parent))
    except OSError as error:
        raise GroupactError(
            f"{path}: cannot be written ({error.strerror}). Choose another place."
        ) from error
    try:
        yield folder / path.name
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise GroupactError(
            f"{path}: cannot be written ({error.strerror}). Free some space."
        ) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def sweep_drafts(path: Path) -> None:
    """Remove the drafts of `path` that a killed process left, once they are a day old."""
    path = path.resolve()
    for folder in path.parent.glob(f".{glob.escape(path.name)}.*{DRAFT}"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > 24 * 3600:
                shutil.rmtree(folder)


def sync(path: Path) -> None:
    """Put a file's bytes on disk, so that a power cut after a rename cannot leave it empty."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Write to the yielded path; it replaces `path` only if the block ends without an error."""
    if path.exists() and not path.is_file():
        raise GroupactError(f"{path}: exists and is not a regular file. Choose another name.")
    with scratch_beside(path) as draft:
        yield draft
        sync(draft)
        draft.replace(path.resolve())


def refuse_other_kind(path: Path, start: bytes) -> None:
    """Stop before an output replaces a file that does not begin with the pattern `start`."""
    try:
        with path.open("rb") if path.is_file() else io.BytesIO() as file:
            head = file.read(4096)
    except OSError as error:
        raise GroupactError(f"{path}: {error.strerror}. Choose another name.") from error
    if head.strip() and not re.match(start, head, re.DOTALL):
        raise GroupactError(
            f"{path}: is another kind of file, and would be lost. Choose another name."
        )


def refuse_overlap(
    inputs: Iterable[str | Path | None], outputs: Iterable[str | Path | None]
) -> None:
    """Stop before an output replaces an input, a file in an input folder, or another output."""
    taken = {Path(os.path.realpath(path)) for path in inputs if path}
    for output in filter(None, outputs):
        path = Path(output).resolve()
        is_ours = path.suffix in (".csv", ".jsonl", ".mp4")  # no frame or bundle file is
        if path.is_char_device():  # such as /dev/null
            continue
        if path in taken or (path.parent in taken and path.exists() and not is_ours):
            raise GroupactError(
                f"{output}: is also an input or another output. Choose another name."
            )
        taken.add(path)
