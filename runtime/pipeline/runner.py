"""Several sources at once: every live one, and the recordings one after another."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..base.errors import GroupactError
from ..base.threads import PATIENCE_SECONDS, Cancelled, Channel, ThreadGroup
from ..frames.frame import Frame
from ..frames.notices import Notice, SceneEnd
from ..sources.source import Source
from .decision import Answer, Decision
from .events import Event, SourceEvents
from .pipeline import Pipeline
from .sink import Sink

log = logging.getLogger(__name__)

Reader = Callable[[threading.Event], Iterable[Frame | Notice]]


class _Run:
    def __init__(self, source: Source, pipeline: Pipeline, read: Reader) -> None:
        self.source, self.pipeline, self.read = source, pipeline, read
        self.threads, self.events = ThreadGroup(), SourceEvents(pipeline.period)


class _Ending(NamedTuple):
    error: Exception | None


class Runner:
    """Sinks hear everything on the thread that iterates over `decisions`, frames apart."""

    def __init__(self, sinks: Sequence[Sink]) -> None:
        self._sinks = sinks
        # A run to add, the name of one to remove, or what one has come to.
        self._inbox: Channel[_Run | str | tuple[_Run, Answer | Notice | _Ending]] = Channel(1)
        self._running: dict[str, _Run] = {}
        self._recordings: deque[_Run] = deque()

    def add(self, source: Source, pipeline: Pipeline, read: Reader | None = None) -> None:
        """From any thread. `read` stands in for the source's own."""
        with suppress(Cancelled):
            self._inbox.put_now(_Run(source, pipeline, read or source.read))

    def remove(self, name: str) -> None:
        """From any thread: end a source that is running or waiting, and leave the others."""
        with suppress(Cancelled):
            self._inbox.put_now(name)

    def stop(self) -> None:
        """Safe in a signal handler. Windows that are not yet decided are dropped."""
        self._inbox.cancel()

    def decisions(self, forever: bool = False) -> Generator[Decision, None, None]:
        """A source that fails does not stop the others. Its error is raised when they are done.

        With `forever`, only `stop` ends it, and a failure is only logged and told to the sinks.
        """
        failures: list[GroupactError] = []
        try:
            with suppress(Cancelled):
                while forever or self._running or self._inbox:
                    message = next(self._inbox)
                    if isinstance(message, _Run):
                        self._admit(message)
                    elif isinstance(message, str):
                        self._dismiss(message)
                    elif self._running.get(message[0].source.name) is message[0]:
                        run, result = message
                        if not isinstance(result, _Ending):
                            yield from self._deliver(run, result)
                        elif error := self._end(run, result.error):
                            if forever or failures or self._running:
                                log.warning("%s", error)
                            failures += [] if forever else [error]
        finally:
            self._wind_down()
        if len(failures) > 1:
            raise GroupactError(f"{len(failures)} sources failed. The first: {failures[0]}")
        if failures:
            raise failures[0]

    def _admit(self, run: _Run) -> None:
        if run.source.is_live or all(one.source.is_live for one in self._running.values()):
            self._start(run)
        else:
            self._recordings.append(run)

    def _dismiss(self, name: str) -> None:
        if name in self._running:
            self._end(self._running[name], None)
        elif waiting := [run for run in self._recordings if run.source.name == name]:
            self._recordings.remove(waiting[0])
            for sink in self._sinks:
                sink.ended(name, None)

    def _start(self, run: _Run) -> None:
        name = run.source.name

        def items() -> Iterator[Frame | Notice]:
            for item in run.read(run.threads.stopping):
                if run.threads.stopping.is_set():
                    raise Cancelled
                for sink in self._sinks if isinstance(item, Frame) else ():
                    sink.frame(name, item)  # type: ignore[arg-type]
                yield item

        self._running[name] = run
        run.pipeline.start(
            items(),
            run.source.is_live,
            run.threads,
            deliver=lambda result: self._inbox.put((run, result)),
            finish=lambda error: self._inbox.put((run, _Ending(error))),
        )

    def _deliver(self, run: _Run, result: Answer | Notice) -> list[Decision]:
        if isinstance(result, Answer):
            for sink in self._sinks:
                sink.answer(result)
            self._announce(run.events.update(result))
            return result.decisions
        if isinstance(result, SceneEnd):
            self._announce(run.events.close())
        for sink in self._sinks:
            sink.notice(run.source.name, result)
        return []

    def _announce(self, events: list[Event]) -> None:
        for event in events:
            for sink in self._sinks:
                sink.event(event)

    def _end(self, run: _Run, error: Exception | None) -> GroupactError | None:
        del self._running[run.source.name]
        run.threads.cancel()
        self._announce(run.events.close())
        for sink in self._sinks:
            sink.ended(run.source.name, error)
        if not isinstance(error, GroupactError | None):
            raise error
        if not run.source.is_live:
            run.threads.join(time.monotonic() + PATIENCE_SECONDS)
            if self._recordings:
                self._start(self._recordings.popleft())
        return error

    def _wind_down(self) -> None:
        self._inbox.cancel()
        for run in self._running.values():
            run.threads.cancel()
        deadline = time.monotonic() + PATIENCE_SECONDS
        for run in self._running.values():
            self._announce(run.events.close())
            run.threads.join(deadline)
