"""Spans of work on the GPU."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..base.tracing import Span, listeners
from .device import Device, Stream


@contextmanager
def device_span(stage: str, device: Device, stream: Stream) -> Iterator[None]:
    """Times what the block enqueues, by events, so that the host waits for nothing."""
    if not listeners:
        yield
        return
    start, first = time.monotonic(), device.record_event(stream)
    yield
    last = device.record_event(stream)
    for spans in listeners:
        spans.append(
            Span(stage, f"GPU stream {id(stream):x}", start, lambda: device.elapsed(first, last))
        )
