"""One source's way from frames to decisions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from ..backends.protocol import Backend, BranchLogits, Scorer
from ..base.threads import ThreadGroup
from ..frames.frame import Frame
from ..frames.notices import Notice, SceneEnd, SceneStart
from ..frames.windows import Window, Windower
from ..people.subjects import Subject, SubjectFinder
from .cascade import CascadeScorer
from .decision import Answer, decide

# Windows between the decoder and the answer. Overloaded, each adds one decision's time to the lag.
LIVE_IN_FLIGHT = 2


class Located(NamedTuple):
    window: Window
    subjects: list[Subject]


class Prepared(NamedTuple):
    window: Window
    subjects: list[Subject]
    passes: list[tuple[Any, list[Subject]]]  # each backbone pass's inputs, and who shares it


class Pipeline:
    def __init__(self, backend: Backend, hop: int, source: str, finder: SubjectFinder) -> None:
        self._backend, self._spec = backend, backend.bundle.spec
        self._source, self._finder = source, finder
        self._windower = Windower(self._spec.input, hop)
        self._last_number = -1
        self.period = hop / self._spec.input.frame_rate  # seconds between decisions

    def start(
        self,
        items: Iterable[Frame | Notice],
        is_live: bool,
        threads: ThreadGroup,
        deliver: Callable[[Answer | Notice], object],
        finish: Callable[[Exception | None], object],
    ) -> None:
        """Start the four threads of a source. Notices pass through them in order.

        A live source never waits: a window that is not taken in time gives way to the next.
        """
        windows, located, prepared = threads.channel(2), threads.channel(1), threads.channel(1)
        in_flight = threads.channel(LIVE_IN_FLIGHT)

        def read() -> None:
            for item in items:
                for result in self._cut(item):
                    if is_live:
                        windows.put_now(result, dropping=Window if type(result) is Window else ())
                    else:
                        windows.put(result)

        def locate() -> None:
            while True:
                if is_live:
                    in_flight.put(None)  # before taking a window, so that it is the newest
                if (item := next(windows, None)) is None:
                    return
                located.put(self._locate(item) if isinstance(item, Window) else item)

        def prepare() -> None:
            for item in located:
                prepared.put(self._prepare(item) if isinstance(item, Located) else item)

        def score() -> None:
            for item in prepared:
                deliver(self._score(item) if isinstance(item, Prepared) else item)
                if is_live:
                    next(in_flight)

        threads.start(read, then=windows.close)  # decode, and cut into windows
        threads.start(locate, then=located.close)  # detect and track people; choose the subjects
        threads.start(prepare, then=prepared.close)  # resize, and solve the flow
        threads.start(score, then=finish)  # backbones, heads and fusion

    def push(self, item: Frame | Notice) -> list[Answer]:
        """The same four steps, on the caller's thread."""
        windows = (one for one in self._cut(item) if isinstance(one, Window))
        return [self._score(self._prepare(self._locate(window))) for window in windows]

    def _cut(self, item: Frame | Notice) -> Iterator[Window | Notice]:
        if isinstance(item, Frame):
            if self._windower.is_after_pause(item):
                yield from self._cut(SceneEnd())
                yield SceneStart()
            yield from self._windower.push(item)
            return
        if isinstance(item, SceneEnd | SceneStart):
            # A loss is known only after seconds of silence, so the last windows would be stale.
            is_lost = isinstance(item, SceneEnd) and item.reason
            last = self._windower.flush()
            yield from () if is_lost else last
        yield item

    def _locate(self, window: Window) -> Located:
        return Located(window, self._finder.subjects(window))

    @cached_property
    def _scorer(self) -> Scorer:
        """Opened late, as it holds GPU memory and a recording may wait long for its turn."""
        return CascadeScorer(self._backend) if self._spec.cascade else self._backend.open_scorer()

    def _prepare(self, located: Located) -> Prepared:
        sharing: dict[Any, list[Subject]] = {}
        for subject in located.subjects:
            if subject.actors.slots.mask.any():
                sharing.setdefault(subject.crop, []).append(subject)
        passes = [
            (self._scorer.prepare(replace(located.window, group=crop)), subjects)
            for crop, subjects in sharing.items()
        ]
        return Prepared(*located, passes)

    def _score(self, prepared: Prepared) -> Answer:
        window, subjects, passes = prepared
        logits: dict[Subject, BranchLogits] = {}
        for inputs, sharing in passes:
            results = self._scorer.score(inputs, [one.actors.slots for one in sharing])
            logits |= zip(sharing, results, strict=True)
        skipped, self._last_number = window.number - self._last_number - 1, window.number
        decisions = [
            decide(self._spec, self._source, window, one, logits.get(one, {}), 0 if n else skipped)
            for n, one in enumerate(subjects)
        ]
        return Answer(decisions, window, subjects)
