"""One source's way from frames to decisions."""

import logging
from collections.abc import Generator, Iterable
from contextlib import closing
from typing import Any, NamedTuple

from .backends.protocol import Backend
from .decision import Decision, decide
from .people.actors import NOBODY, Cast, choose_actors
from .settings import ModelSpec
from .sources import Frame
from .threads import ahead
from .windows import Window, Windower

log = logging.getLogger(__name__)

DEPTH = 2  # windows that a stage may be ahead of the next


class Staged(NamedTuple):
    key: Frame
    cast: Cast
    inputs: Any  # the backend's; None with nobody in view


class Pipeline:
    def __init__(self, spec: ModelSpec, backend: Backend, hop: int, source: str) -> None:
        self._spec, self._source = spec, source
        self._windower = Windower(spec.input, hop)
        self._stream = backend.open_stream()
        self._has_warned = False

    def push(self, frame: Frame) -> list[Decision]:
        return [self._score(self._stage(window)) for window in self._windower.push(frame)]

    def flush(self) -> list[Decision]:
        return [self._score(self._stage(window)) for window in self._windower.flush()]

    def run(self, frames: Iterable[Frame]) -> Generator[Decision, None, None]:
        """The same decisions as `push` gives, with decoding, flow and networks overlapped."""
        with (
            closing(ahead(self._windower.cut(frames), DEPTH)) as windows,
            closing(ahead(map(self._stage, windows), DEPTH)) as staged,
        ):
            yield from map(self._score, staged)

    def _stage(self, window: Window) -> Staged:
        cast = self._cast(window.key)
        return Staged(window.key, cast, self._stream.stage(window) if cast.actors else None)

    def _score(self, staged: Staged) -> Decision:
        key, cast, inputs = staged
        logits = self._stream.score(inputs, cast.slots) if cast.actors else {}
        return decide(self._spec, self._source, key, cast, logits)

    def _cast(self, key: Frame) -> Cast:
        width, height = key.size
        cast = choose_actors(key.people or NOBODY, width, height, self._spec.input.actors)
        if cast.outside and not self._has_warned:
            self._has_warned = True
            log.warning(
                "%s: frame %d has a box wholly outside the %d×%d picture. Such boxes are ignored; "
                "check that they were made at this size.",
                self._source,
                key.index,
                width,
                height,
            )
        return cast
