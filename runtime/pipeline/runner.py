"""Several sources at once: every live one, and the recordings one after another."""

import logging
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..base.errors import GroupactError
from ..base.threads import PATIENCE_SECONDS, Cancelled, Channel, ThreadGroup
from ..sources import Source
from .decision import Answer, Decision
from .events import Event, EventTracker
from .sink import Sink

log = logging.getLogger(__name__)

Starter = Callable[[Source, ThreadGroup], Iterator[Answer]]


class Ending(NamedTuple):
    source: Source
    error: Exception | None


class Runner:
    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._sinks: Sequence[Sink] = ()
        self._results: Channel[Answer | Ending] = Channel(1)
        self._threads: dict[str, ThreadGroup] = {}
        self._events = {source.name: EventTracker() for source in sources}
        self._scenes: dict[str, int] = {}

    def stop(self) -> None:
        self._results.cancel()

    def decisions(self, start: Starter, sinks: Sequence[Sink]) -> Generator[Decision, None, None]:
        """A source that fails does not stop the others. Its error is raised when they are done."""
        self._sinks = sinks
        recordings = deque(source for source in self._sources if not source.is_live)
        failures: list[GroupactError] = []
        try:
            for source in self._sources:
                if source.is_live:
                    self._launch(source, start)
            if recordings:
                self._launch(recordings.popleft(), start)
            with suppress(Cancelled):
                while self._threads:
                    result = next(self._results)
                    if isinstance(result, Answer):
                        self._deliver(result)
                        yield from result.decisions
                        continue
                    failures += self._end(result)
                    if recordings and not result.source.is_live:
                        self._launch(recordings.popleft(), start)
        finally:
            self._wind_down()
        if len(failures) > 1:
            raise GroupactError(f"{len(failures)} sources failed. The first: {failures[0]}")
        if failures:
            raise failures[0]

    def _launch(self, source: Source, start: Starter) -> None:
        threads = self._threads[source.name] = ThreadGroup()
        answers = start(source, threads)

        def forward() -> None:
            for answer in answers:
                self._results.put(answer)

        threads.start(forward, lambda error: self._results.put(Ending(source, error)))

    def _deliver(self, answer: Answer) -> None:
        name, scene = answer.decision.source, answer.window.scene
        if self._scenes.setdefault(name, scene) != scene:
            self._scenes[name] = scene
            self._announce(self._events[name].close())
        for sink in self._sinks:
            sink.answer(answer)
        self._announce(self._events[name].update(answer.decision))

    def _announce(self, events: list[Event]) -> None:
        for event in events:
            for sink in self._sinks:
                sink.event(event)

    def _end(self, ending: Ending) -> list[GroupactError]:
        name, error = ending.source.name, ending.error
        threads = self._threads.pop(name)
        threads.cancel()
        threads.join(time.monotonic() + PATIENCE_SECONDS)
        self._announce(self._events[name].close())
        for sink in self._sinks:
            sink.ended(name, error)
        if error is None:
            return []
        if not isinstance(error, GroupactError):
            raise error
        if len(self._sources) > 1:
            log.warning("%s", error)
        return [error]

    def _wind_down(self) -> None:
        self._results.cancel()
        for threads in self._threads.values():
            threads.cancel()
        deadline = time.monotonic() + PATIENCE_SECONDS
        for name, threads in self._threads.items():
            self._announce(self._events[name].close())
            threads.join(deadline)
