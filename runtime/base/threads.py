"""Running pipeline stages side by side."""

import atexit
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, Generic, TypeVar
from weakref import WeakSet

Item = TypeVar("Item")
PATIENCE_SECONDS = 0.5
THREADS_VARIABLE = "GROUPACT_THREADS"


def core_count() -> int:
    """The cores that this process may use."""
    if (given := os.environ.get(THREADS_VARIABLE, "")).isdecimal() and int(given):
        return int(given)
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


class Cancelled(Exception):
    """Unwinds a stage whose run has been stopped."""


class Channel(Generic[Item]):
    """A bounded queue between two stages. An error reaches the reader after the items before it."""

    def __init__(self, capacity: int) -> None:
        self._items: deque[Item] = deque()
        self._capacity = capacity
        self._changed = threading.Condition()
        self._is_closed = self._is_cancelled = False
        self._error: Exception | None = None

    def put(self, item: Item) -> None:
        with self._changed:
            self._wait(lambda: len(self._items) < self._capacity)
            self._items.append(item)
            self._changed.notify_all()

    def put_now(self, item: Item, dropping: type | tuple[()] = ()) -> None:
        """Put without waiting, in place of the items of one type that have not been taken."""
        with self._changed:
            self._wait(lambda: True)
            if dropping:
                self._items = deque(one for one in self._items if not isinstance(one, dropping))
            self._items.append(item)
            self._changed.notify_all()

    def __bool__(self) -> bool:
        return bool(self._items)

    def __iter__(self) -> Iterator[Item]:
        return self

    def __next__(self) -> Item:
        with self._changed:
            self._wait(lambda: bool(self._items) or self._is_closed)
            if not self._items:
                raise self._error or StopIteration
            self._changed.notify_all()
            return self._items.popleft()

    def close(self, error: Exception | None = None) -> None:
        with self._changed:
            self._is_closed, self._error = True, error
            self._changed.notify_all()

    def cancel(self) -> None:
        with self._changed:
            self._is_cancelled = True
            self._changed.notify_all()

    def _wait(self, is_ready: Callable[[], bool]) -> None:
        # The timeout covers a cancel from a signal handler that lands just before the wait.
        while not self._changed.wait_for(
            lambda: self._is_cancelled or is_ready(), PATIENCE_SECONDS
        ):
            pass
        if self._is_cancelled:
            raise Cancelled


class ThreadGroup:
    """The threads and channels of one source, which stop together."""

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._channels: list[Channel[Any]] = []
        self._threads: list[threading.Thread] = []
        _groups.add(self)

    def channel(self, capacity: int) -> Channel[Any]:
        self._channels.append(Channel(capacity))
        return self._channels[-1]

    def start(self, work: Callable[[], None], then: Callable[[Exception | None], object]) -> None:
        """Run `work` on a thread, and hand `then` its error, or None."""

        name = f"groupact-{work.__name__}"
        self._threads.append(threading.Thread(None, self._run, name, (work, then), daemon=True))
        self._threads[-1].start()

    def _run(self, work: Callable[[], None], then: Callable[[Exception | None], object]) -> None:
        with suppress(Cancelled):
            try:
                work()
            except Cancelled:
                raise
            except Exception as error:
                then(error)
            else:
                then(None)

    def cancel(self) -> None:
        self.stopping.set()
        for channel in self._channels:
            channel.cancel()

    def join(self, deadline: float | None) -> None:
        """Wait until a time on the monotonic clock. A stage ends when its current step does."""
        for thread in self._threads:
            thread.join(None if deadline is None else max(deadline - time.monotonic(), 0))


_groups: WeakSet[ThreadGroup] = WeakSet()


@atexit.register
def _drain() -> None:
    """A thread that is inside a network when the interpreter ends would abort the process."""
    for group in list(_groups):
        group.cancel()
        group.join(None)
