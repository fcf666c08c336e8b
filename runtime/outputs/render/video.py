"""The source's frames with the decisions drawn on them."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ...frames.frame import Frame
from ...pipeline.decision import Answer
from ...pipeline.sink import Sink
from .group_overlay import draw
from .video_writer import video_writer

LIVE_BACKLOG = 45  # frames that may wait for a decision, and as many for the encoder
LIVE_FINISH_SECONDS = 1.0


class AnnotatedVideo(Sink):
    """A frame waits for the decisions on both sides of it, so labels never lag the picture.

    A recording waits for the encoder. A camera cannot, so the oldest frames are dropped.
    """

    def __init__(
        self, encode: Callable[[np.ndarray, float], None], worker: ThreadPoolExecutor, is_live: bool
    ) -> None:
        self._encode, self._worker, self._is_live = encode, worker, is_live
        backlog = LIVE_BACKLOG if is_live else None
        self._undecided: deque[Frame] = deque(maxlen=backlog)
        self._decided: deque[tuple[Frame, Answer, Answer]] = deque(maxlen=backlog)
        self._lock = threading.Lock()
        self._previous: Answer | None = None
        self._drawing: Future[None] = worker.submit(self._draw)

    def frame(self, source: str, frame: Frame) -> None:
        with self._lock:
            self._undecided.append(frame)

    def answer(self, answer: Answer) -> None:
        key = answer.window.key
        if not self._is_live:
            self._drawing.result()
        with self._lock:
            while self._undecided and self._undecided[0].index <= key.index:
                if (frame := self._undecided.popleft()) is not key:
                    self._decided.append((frame, self._previous or answer, answer))
            self._decided.append((key, answer, answer))
        self._previous = answer
        if self._drawing.done():
            self._drawing.result()
            self._drawing = self._worker.submit(self._draw)

    def ended(self, source: str, error: Exception | None) -> None:
        if self._previous and not error:
            with self._lock:
                self._decided += [(one, self._previous, self._previous) for one in self._undecided]

    def finish(self) -> None:
        last = self._worker.submit(self._draw)
        if self._is_live and wait([last], LIVE_FINISH_SECONDS).not_done:
            with self._lock:
                self._decided = deque(self._decided, maxlen=1)
        self._drawing.result()
        last.result()

    def _draw(self) -> None:
        while True:
            with self._lock:
                if not self._decided:
                    return
                frame, earlier, later = self._decided.popleft()
            self._encode(draw(frame, earlier, later), frame.time)


@contextmanager
def annotated_video(path: Path, frame_rate: float, *, is_live: bool) -> Iterator[AnnotatedVideo]:
    with (
        video_writer(path, frame_rate, is_live=is_live) as encode,
        ThreadPoolExecutor(1, "groupact-draw") as worker,
    ):
        video = AnnotatedVideo(encode, worker, is_live)
        try:
            yield video
        finally:
            video.finish()
