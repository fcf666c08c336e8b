"""One source's way from frames to decisions."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .backends.protocol import Backend
from .decision import Decision, decide
from .people.casting import Casting, Subject
from .people.groups import Group
from .settings import ModelSpec
from .sources import Frame
from .threads import Crew
from .windows import Window, Windower, photo_windows

# Windows between the decoder and the answer. Each one more adds a turn of lag when overloaded.
LIVE_IN_FLIGHT = 2


Staged = list[tuple[Subject, Any]]  # each with the backend's inputs, or None if nobody is in view


class Answer(NamedTuple):
    """All that was decided in one window: one decision, or a still-image model's for each group."""

    decisions: list[Decision]
    window: Window
    groups: list[Group]

    @property
    def decision(self) -> Decision:
        """The one that events and the live page follow: the first, or largest, group's."""
        return self.decisions[0]


class Pipeline:
    def __init__(
        self, spec: ModelSpec, backend: Backend, hop: int, source: str, casting: Casting
    ) -> None:
        self._spec, self._source, self._casting = spec, source, casting
        self._windower = Windower(spec.input, hop)
        self._stream = backend.open_stream()
        self._last_number = -1

    def push(self, frame: Frame) -> list[Decision]:
        return self._answer(self._windower.push(frame))

    def flush(self) -> list[Decision]:
        return self._answer(self._windower.flush())

    def run(self, frames: Iterable[Frame], crew: Crew, as_photos: bool = False) -> Iterator[Answer]:
        """What `push` gives, with decoding, detection, flow and the networks side by side.

        A live source never waits: a window that is not taken in time gives way to the next.
        """
        inbox, in_flight = crew.channel(2), crew.channel(LIVE_IN_FLIGHT)

        def read() -> None:
            for window in photo_windows(frames) if as_photos else self._windower.cut(frames):
                (inbox.put if window.key.arrived is None else inbox.replace)(window)

        def admitted() -> Iterator[Window]:
            while True:
                in_flight.put(None)  # before taking a window, so that it is the newest
                if (window := next(inbox, None)) is None:
                    return
                if window.key.arrived is None:
                    next(in_flight)
                yield window

        def answers(staged: Iterable[Staged]) -> Iterator[Answer]:
            for one in staged:
                yield (answer := self._score(one))
                if answer.window.key.arrived is not None:
                    next(in_flight)

        crew.start(read, inbox.close)
        located = crew.stage(map(self._casting.subjects, admitted()))
        return answers(crew.stage(map(self._stage, located)))

    def _answer(self, windows: list[Window]) -> list[Decision]:
        answers = (self._score(self._stage(self._casting.subjects(one))) for one in windows)
        return [decision for answer in answers for decision in answer.decisions]

    def _stage(self, subjects: list[Subject]) -> Staged:
        return [
            (one, self._stream.stage(one.window) if len(one.cast.chosen) else None)
            for one in subjects
        ]

    def _score(self, staged: Staged) -> Answer:
        decisions, groups = [], []
        for number, ((window, cast), inputs) in enumerate(staged):
            logits = {} if inputs is None else self._stream.score(inputs, cast.slots)
            skipped, self._last_number = (
                max(window.number - self._last_number - 1, 0),
                window.number,
            )
            decisions.append(
                decide(self._spec, self._source, window, cast, logits, skipped, number)
            )
            groups += [window.group] if window.group else []
        return Answer(decisions, window, groups)
