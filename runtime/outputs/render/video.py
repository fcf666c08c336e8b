"""The source's frames with the decisions drawn on them."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ...frames.frame import Frame
from ...pipeline.decision import Answer
from ...pipeline.sink import Sink
from .group_overlay import draw
from .video_writer import video_writer

LIVE_BACKLOG = 45  # frames


class AnnotatedVideo(Sink):
    """A frame waits for the decisions on both sides of it, so labels never lag the picture."""

    def __init__(
        self, encode: Callable[[np.ndarray, float], None], worker: ThreadPoolExecutor
    ) -> None:
        self._encode, self._worker = encode, worker
        self._waiting: deque[Frame] = deque()
        self._lock = threading.Lock()
        self._previous: Answer | None = None
        self._drawing: Future[None] | None = None

    def frame(self, source: str, frame: Frame) -> None:
        with self._lock:
            if frame.arrived is not None and len(self._waiting) >= LIVE_BACKLOG:
                self._waiting.popleft()  # a camera cannot wait for the encoder
            self._waiting.append(frame)

    def answer(self, answer: Answer) -> None:
        decision, frames = answer.decision, []
        with self._lock:
            while self._waiting and self._waiting[0].index < decision.frame:
                frames.append(self._waiting.popleft())
            if self._waiting and self._waiting[0] is answer.window.key:
                self._waiting.popleft()
        frames.append(answer.window.key)
        self.wait()
        self._drawing = self._worker.submit(self._draw, frames, self._previous or answer, answer)
        self._previous = answer

    def ended(self, source: str, error: Exception | None) -> None:
        self.wait()
        if self._previous and not error:
            self._draw(self._waiting, self._previous, self._previous)

    def wait(self) -> None:
        if self._drawing:
            self._drawing.result()

    def _draw(self, frames: Iterable[Frame], earlier: Answer, later: Answer) -> None:
        for frame in frames:
            self._encode(draw(frame, earlier, later), frame.time)


@contextmanager
def annotated_video(path: Path, frame_rate: float) -> Iterator[AnnotatedVideo]:
    with video_writer(path, frame_rate) as encode, ThreadPoolExecutor(1, "groupact-draw") as worker:
        video = AnnotatedVideo(encode, worker)
        yield video
        video.wait()
