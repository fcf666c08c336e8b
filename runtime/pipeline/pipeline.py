"""One source's way from frames to decisions."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..backends.protocol import Backend
from ..base.threads import ThreadGroup
from ..bundle.settings import ModelSpec
from ..frames.frame import Frame
from ..frames.windows import Window, Windower, photo_windows
from ..people.subjects import Subject, SubjectFinder
from .decision import Answer, Decision, decide

# Windows between the decoder and the answer. Each one more adds a turn of lag when overloaded.
LIVE_IN_FLIGHT = 2


Staged = list[tuple[Subject, Any]]  # each with the backend's inputs, or None if nobody is in view


class Pipeline:
    def __init__(
        self, spec: ModelSpec, backend: Backend, hop: int, source: str, casting: SubjectFinder
    ) -> None:
        self._spec, self._source, self._casting = spec, source, casting
        self._windower = Windower(spec.input, hop)
        self._stream = backend.open_scorer()
        self._last_number = -1

    def push(self, frame: Frame) -> list[Decision]:
        return self._answer(self._windower.push(frame))

    def flush(self) -> list[Decision]:
        return self._answer(self._windower.flush())

    def run(
        self, frames: Iterable[Frame], threads: ThreadGroup, as_photos: bool = False
    ) -> Iterator[Answer]:
        """What `push` gives, with decoding, detection, flow and the networks side by side.

        A live source never waits: a window that is not taken in time gives way to the next.
        """
        inbox, in_flight = threads.channel(2), threads.channel(LIVE_IN_FLIGHT)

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

        def answers(prepared: Iterable[Staged]) -> Iterator[Answer]:
            for one in prepared:
                yield (answer := self._score(one))
                if answer.window.key.arrived is not None:
                    next(in_flight)

        threads.start(read, inbox.close)
        located = threads.stage(map(self._casting.subjects, admitted()))
        return answers(threads.stage(map(self._stage, located)))

    def _answer(self, windows: list[Window]) -> list[Decision]:
        answers = (self._score(self._stage(self._casting.subjects(one))) for one in windows)
        return [decision for answer in answers for decision in answer.decisions]

    def _stage(self, subjects: list[Subject]) -> Staged:
        return [
            (one, self._stream.prepare(one.window) if len(one.actors.chosen) else None)
            for one in subjects
        ]

    def _score(self, prepared: Staged) -> Answer:
        decisions, groups = [], []
        for number, ((window, actors), inputs) in enumerate(prepared):
            logits = {} if inputs is None else self._stream.score(inputs, actors.slots)
            skipped, self._last_number = (
                max(window.number - self._last_number - 1, 0),
                window.number,
            )
            decisions.append(
                decide(self._spec, self._source, window, actors, logits, skipped, number)
            )
            groups += [window.group] if window.group else []
        return Answer(decisions, window, groups)
