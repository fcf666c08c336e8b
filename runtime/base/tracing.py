"""When each stage of a decision ran. Nothing is kept unless a profiler is listening."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Span(NamedTuple):
    stage: str
    lane: str  # a thread, or a queue on the GPU
    start: float  # on the monotonic clock; for the GPU, when the work was enqueued
    seconds: Callable[[], float]  # the GPU's is known only when its work is done


listeners: list[list[Span]] = []


@contextmanager
def recording() -> Iterator[list[Span]]:
    spans: list[Span] = []
    listeners.append(spans)
    try:
        yield spans
    finally:
        listeners.pop()


@contextmanager
def span(stage: str) -> Iterator[None]:
    start = time.monotonic()
    yield
    seconds = time.monotonic() - start
    for spans in listeners:
        spans.append(Span(stage, f"thread {threading.get_native_id()}", start, lambda: seconds))
