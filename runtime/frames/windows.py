"""Resampling by timestamp, and cutting the result into one window for each decision."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..bundle.settings import InputSettings
from .frame import Frame
from .group import Group

DECISIONS_PER_SECOND = 3
GAP_SECONDS = 2.0  # a longer pause ends one scene and starts another
TOLERANCE_SECONDS = 0.002  # many containers round timestamps to milliseconds


def default_hop(settings: InputSettings, stride: int) -> int:
    return stride * max(1, round(settings.frame_rate / DECISIONS_PER_SECOND / stride))


@dataclass(frozen=True, eq=False)
class Window:
    frames: tuple[Frame, ...]  # a frame repeats at either end of a video, or in a slow one
    key: Frame
    number: int = 0  # counts the source's windows
    scene: int = 0  # rises after each pause or reconnection
    group: Group | None = None  # the part of the key frame that a branch of crops sees


class Windower:
    """Gives each tick of the model's clock its nearest frame, and makes every `hop`-th a key frame.

    The first key frame is at `start` seconds, or is the first frame if that is later.
    """

    def __init__(self, settings: InputSettings, hop: int, start: float = -math.inf) -> None:
        self._settings, self._hop, self._start = settings, hop, start
        self._recent: deque[Frame] = deque(maxlen=settings.window)
        self._tick = -settings.before
        self._newest: Frame | None = None
        self._last_key: Frame | None = None
        self._count, self._scene = 0, -1

    def is_after_pause(self, frame: Frame) -> bool:
        return self._newest is not None and frame.time - self._newest.time > GAP_SECONDS

    def push(self, frame: Frame) -> list[Window]:
        """The windows that this frame completes."""
        windows = self.flush() if self.is_after_pause(frame) else []
        if self._newest is None:
            self._scene += 1
            self._start = max(self._start, frame.time)
            self._tick = -self._settings.before
        earlier, self._newest = self._newest or frame, frame
        while (due := self._time_of(self._tick)) <= frame.time + TOLERANCE_SECONDS:
            is_nearer = frame.time - due < due - earlier.time - TOLERANCE_SECONDS
            windows += self._advance(frame if is_nearer else earlier)
        return windows

    def flush(self) -> list[Window]:
        """The windows that reach past the last frame, which repeats to fill them."""
        last, self._newest = self._newest, None
        windows: list[Window] = []
        if last is not None:
            while self._time_of(self._tick - self._settings.after) <= last.time + TOLERANCE_SECONDS:
                windows += self._advance(last)
        return windows

    def cut(self, frames: Iterable[Frame]) -> Iterator[Window]:
        """All the windows of a finite source."""
        for frame in frames:
            yield from self.push(frame)
        yield from self.flush()

    def _time_of(self, tick: int) -> float:
        return self._start + tick / self._settings.frame_rate

    def _advance(self, frame: Frame) -> list[Window]:
        self._recent.append(frame)
        key_tick = self._tick - self._settings.after
        self._tick += 1
        if key_tick < 0 or key_tick % self._hop:
            return []
        key = self._recent[self._settings.before]
        if key is self._last_key:  # the source is slower than the decisions
            return []
        self._last_key, self._count = key, self._count + 1
        return [Window(tuple(self._recent), key, self._count - 1, self._scene)]
