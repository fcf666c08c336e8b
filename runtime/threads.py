"""Running pipeline stages side by side."""

import os
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")


def core_count() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def kernel_pool() -> ThreadPoolExecutor:
    """Workers for kernels that release the GIL. A task must not wait for another."""
    return _pool_of(os.getpid())


@cache
def _pool_of(process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked data loader inherits a pool without its threads.
    return ThreadPoolExecutor(core_count(), "groupact-kernel")


def ahead(items: Iterator[Item], depth: int) -> Generator[Item, None, None]:
    """Iterate on another thread, up to `depth` items ahead. Errors arrive in their place."""
    worker = ThreadPoolExecutor(1, "groupact-stage")
    try:
        pending = deque(worker.submit(next, items, None) for _ in range(depth))
        while (item := pending.popleft().result()) is not None:
            pending.append(worker.submit(next, items, None))
            yield item
    finally:
        worker.shutdown(cancel_futures=True)
        if isinstance(items, Generator):
            items.close()
