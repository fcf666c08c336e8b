"""The Python interface to a bundle."""

import logging
import math
from collections.abc import Generator
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .backends.selection import open_backend
from .bundle import Bundle
from .decision import Decision
from .errors import GroupactError
from .files import refuse_overlap
from .outputs.json_lines import JsonLines
from .people.given import as_people, with_boxes
from .pipeline import Pipeline
from .progress import track
from .sources import DEFAULT_FRAME_RATE, Frame, open_source
from .windows import default_hop

log = logging.getLogger(__name__)


class Recognizer:
    """Loads a bundle once; then `run` takes sources, and `push` frames that you decode yourself.

    `hop` is the distance between key frames, in frames at the bundle's rate.
    """

    def __init__(
        self,
        bundle: str | Path,
        *,
        backend: str = "auto",
        precision: str = "auto",
        hop: int | None = None,
    ) -> None:
        if hop is not None and hop < 1:
            raise GroupactError(f"The hop must be at least 1 frame, not {hop}.")
        self.bundle = Bundle(bundle)
        self.spec = self.bundle.spec
        self.hop = hop or default_hop(self.spec.input)
        self.backend = open_backend(self.bundle, backend, precision)
        self._pushed: Pipeline | None = None
        self._last_pushed: Frame | None = None
        if not self.spec.trained:
            log.warning("%s is untrained: it shows speed, and its answers mean nothing.", bundle)

    def run(
        self,
        source: str | Path,
        *,
        boxes: str | Path | None = None,
        output: str | Path | None = None,
        render: str | Path | None = None,
        frame_rate: float = DEFAULT_FRAME_RATE,
        progress: bool = False,
    ) -> Generator[Decision, None, None]:
        """Yield the decisions for a video, or for a folder of images taken at `frame_rate`.

        `boxes` is a MOT file. `output` also gets each decision as a line of JSON. `render` is an
        annotated MP4, which appears when the last decision has been taken from the generator.
        """
        refuse_overlap(inputs=(source, boxes, self.bundle.folder), outputs=(output, render))
        opened = open_source(source, frame_rate)
        if boxes is None:
            raise GroupactError(
                f"{source}: the people's boxes are needed. Give a MOT file (--boxes)."
            )
        frames = with_boxes(opened, Path(boxes))
        with ExitStack() as stack:
            sinks = [stack.enter_context(JsonLines(Path(output))).write] if output else []
            if render:
                from .outputs.annotated_video import annotated_video

                video = stack.enter_context(annotated_video(Path(render), opened.frame_rate))
                frames = video.watch(frames)
                sinks.append(video.write)
            if progress:
                frames = stack.enter_context(closing(track(frames, "Recognising", opened.length)))
            for decision in stack.enter_context(closing(self._pipeline(opened.name).run(frames))):
                for sink in sinks:
                    sink(decision)
                yield decision

    def push(
        self, pixels: np.ndarray, time: float, boxes: ArrayLike, ids: ArrayLike | None = None
    ) -> list[Decision]:
        """Take the next frame, and return the decisions that it completes: mostly none or one.

        `pixels` is RGB uint8 `[H, W, 3]`, `time` is in seconds, and `boxes` is `[N, 4]`, corners in
        pixels. All are copied, so their buffers can be used again at once.
        """
        picture = np.array(pixels, order="C")
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
            raise GroupactError(
                f"A frame must be RGB uint8 of shape H×W×3, not {picture.dtype} {picture.shape}."
            )
        last = self._last_pushed
        if not math.isfinite(time) or (last and time <= last.time):
            raise GroupactError(
                f"Times must be finite and rising, which {time} is not. "
                "Call flush() before starting another video."
            )
        frame = Frame(last.index + 1 if last else 0, float(time), picture, as_people(boxes, ids))
        self._last_pushed, self._pushed = frame, self._pushed or self._pipeline("pushed")
        return self._pushed.push(frame)

    def flush(self) -> list[Decision]:
        """End the pushed video, and return its last decisions. The next `push` starts another."""
        pipeline, self._pushed, self._last_pushed = self._pushed, None, None
        return pipeline.flush() if pipeline else []

    def _pipeline(self, source: str) -> Pipeline:
        return Pipeline(self.spec, self.backend, self.hop, source)
