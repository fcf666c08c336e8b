"""Spans of work on the GPU."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..base.tracing import Span, listeners
from .device import Device, Queue


@contextmanager
def device_span(stage: str, device: Device, queue: Queue) -> Iterator[None]:
    """Times what the block enqueues, by events, so that the host waits for nothing."""
    if not listeners:
        yield
        return
    start, first = time.monotonic(), device.mark(queue)
    yield
    last = device.mark(queue)
    for spans in listeners:
        spans.append(
            Span(stage, f"GPU queue {id(queue):x}", start, lambda: device.between(first, last))
        )
