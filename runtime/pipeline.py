"""One source's way from frames to decisions."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from .backends.protocol import Backend
from .decision import Decision, decide
from .people.actors import Cast, choose_actors
from .people.follower import FindsPeople
from .people.region import Region
from .settings import ModelSpec
from .sources import Frame
from .threads import Crew
from .trace import span
from .windows import Window, Windower

log = logging.getLogger(__name__)

# Windows between the decoder and the answer. Each one more adds a turn of lag when overloaded.
LIVE_IN_FLIGHT = 2


class Located(NamedTuple):
    window: Window
    cast: Cast
    inputs: Any = None  # the backend's, once staged


class Answer(NamedTuple):
    decision: Decision
    window: Window


class Pipeline:
    """Frames that come without people get them from `follower`, which is called on first need."""

    def __init__(
        self,
        spec: ModelSpec,
        backend: Backend,
        hop: int,
        source: str,
        follower: Callable[[], FindsPeople],
        region: Region | None = None,
    ) -> None:
        self._spec, self._source, self._region = spec, source, region
        self._windower = Windower(spec.input, hop)
        self._stream = backend.open_stream()
        self._follower = cache(follower)
        self._has_warned = False
        self._last_number = -1

    def push(self, frame: Frame) -> list[Decision]:
        return self._answer(self._windower.push(frame))

    def flush(self) -> list[Decision]:
        return self._answer(self._windower.flush())

    def run(self, frames: Iterable[Frame], crew: Crew) -> Iterator[Answer]:
        """What `push` gives, with decoding, detection, flow and the networks side by side.

        A live source never waits: a window that is not taken in time gives way to the next.
        """
        inbox, in_flight = crew.channel(2), crew.channel(LIVE_IN_FLIGHT)

        def read() -> None:
            for window in self._windower.cut(frames):
                (inbox.put if window.key.arrived is None else inbox.replace)(window)

        def admitted() -> Iterator[Window]:
            while True:
                in_flight.put(None)  # before taking a window, so that it is the newest
                if (window := next(inbox, None)) is None:
                    return
                if window.key.arrived is None:
                    next(in_flight)
                yield window

        def answers(staged: Iterable[Located]) -> Iterator[Answer]:
            for one in staged:
                yield self._score(one)
                if one.window.key.arrived is not None:
                    next(in_flight)

        crew.start(read, inbox.close)
        return answers(crew.stage(map(self._stage, crew.stage(map(self._locate, admitted())))))

    def _answer(self, windows: list[Window]) -> list[Decision]:
        return [self._score(self._stage(self._locate(window))).decision for window in windows]

    def _locate(self, window: Window) -> Located:
        key = window.key
        with span("people"):
            people = self._follower().locate(window) if key.people is None else key.people
        if self._region:
            people = self._region.keep(people, key.size)
        cast = choose_actors(people, *key.size, self._spec.input.actors)
        if cast.outside and key.people and not self._has_warned:
            self._has_warned = True
            log.warning(
                "%s: frame %d has a box wholly outside the %d×%d picture. Such boxes are ignored; "
                "check that they were made at this size.",
                self._source,
                key.index,
                *key.size,
            )
        return Located(window, cast)

    def _stage(self, located: Located) -> Located:
        window, cast, _ = located
        return Located(window, cast, self._stream.stage(window) if cast.actors else None)

    def _score(self, staged: Located) -> Answer:
        window, cast, inputs = staged
        logits = self._stream.score(inputs, cast.slots) if cast.actors else {}
        skipped, self._last_number = window.number - self._last_number - 1, window.number
        return Answer(decide(self._spec, self._source, window.key, cast, logits, skipped), window)
