"""When each stage of a decision ran. Nothing is kept unless a profiler is listening."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from .gpu.device import Device, Queue


class Span(NamedTuple):
    stage: str
    lane: str  # a thread, or a queue on the GPU
    start: float  # on the monotonic clock; for the GPU, when the work was enqueued
    seconds: Callable[[], float]  # the GPU's is known only when its work is done


_listeners: list[list[Span]] = []


@contextmanager
def recording() -> Iterator[list[Span]]:
    spans: list[Span] = []
    _listeners.append(spans)
    try:
        yield spans
    finally:
        _listeners.pop()


@contextmanager
def span(stage: str) -> Iterator[None]:
    start = time.monotonic()
    yield
    seconds = time.monotonic() - start
    for spans in _listeners:
        spans.append(Span(stage, f"thread {threading.get_native_id()}", start, lambda: seconds))


@contextmanager
def device_span(stage: str, device: Device, queue: Queue) -> Iterator[None]:
    """Times what the block enqueues, by events, so that the host waits for nothing."""
    if not _listeners:
        yield
        return
    start, first = time.monotonic(), device.mark(queue)
    yield
    last = device.mark(queue)
    for spans in _listeners:
        spans.append(
            Span(stage, f"GPU queue {id(queue):x}", start, lambda: device.between(first, last))
        )
