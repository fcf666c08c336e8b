"""Several backends and precisions in one run."""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import product
from multiprocessing import get_context
from pathlib import Path

from ..bundle.reader import Bundle
from ..recognizer import Recognizer
from ..sources import open_source
from .measure import Profile, measure
from .replay import write_pattern


@dataclass(frozen=True)
class Load:
    bundle: Path
    source: str | None  # None is a 720p test pattern
    boxes: Path | None = None
    hop: int | None = None
    decisions: int = 40


def compare(load: Load, backends: Sequence[str], precisions: Sequence[str]) -> Iterator[Profile]:
    """Of several, each has its own process, so that none holds another's memory."""
    Bundle(load.bundle)
    choices = list(product(backends, precisions))
    with tempfile.TemporaryDirectory() as scratch:
        source = load.source or str(write_pattern(Path(scratch, "pattern.mp4")))
        for choice in choices:
            if len(choices) == 1:
                yield _profile(load, source, *choice)
                return
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                yield pool.submit(_profile, load, source, *choice).result()


def _profile(load: Load, source: str, backend: str, precision: str) -> Profile:
    opened = open_source(source)
    recognizer = Recognizer(load.bundle, backend=backend, precision=precision, hop=load.hop)
    return measure(recognizer, opened, load.boxes, load.decisions)
