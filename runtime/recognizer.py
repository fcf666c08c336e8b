"""The Python interface to a bundle."""

import logging
import math
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TypeGuard
from weakref import WeakSet

import numpy as np
from numpy.typing import ArrayLike

from .backends.auxiliaries import AuxiliaryNetworks
from .backends.selection import open_backend
from .base.errors import GroupactError
from .base.files import refuse_overlap
from .base.limits import check_picture
from .base.progress import track
from .base.threads import ThreadGroup
from .bundle.reader import Bundle
from .bundle.starter import starter_bundle
from .frames.frame import Frame
from .frames.windows import default_hop
from .people.follower import FindsPeople
from .people.given import as_people, with_boxes, with_groups
from .people.group_table import names_pictures, read_groups
from .people.region import Region
from .people.subjects import SubjectFinder
from .pipeline.decision import Answer, Decision
from .pipeline.events import Event
from .pipeline.pipeline import Pipeline
from .pipeline.runner import Runner
from .sinks import open_sinks
from .sources import DEFAULT_FRAME_RATE, Source, open_sources
from .sources.images import ImageFolder
from .sources.video import SUFFIXES as VIDEO_SUFFIXES

log = logging.getLogger(__name__)


class Recognizer:
    """Loads a bundle once; then `run` takes sources, and `push` frames that you decode yourself.

    With no bundle, it is the starter model, which tells calm from a fight.
    `hop` is the distance between key frames, in frames at the bundle's rate. `region` is the
    region of play: two corners or a polygon, in pixels or in fractions of the picture.
    """

    def __init__(
        self,
        bundle: str | Path | None = None,
        *,
        backend: str = "auto",
        precision: str = "auto",
        hop: int | None = None,
        region: str | ArrayLike | None = None,
    ) -> None:
        if hop is not None and hop < 1:
            raise GroupactError(f"The hop must be at least 1 frame, not {hop}.")
        self._region = None if region is None else Region(region)
        self.bundle = Bundle(starter_bundle() if bundle is None else bundle)
        self.spec = self.bundle.spec
        stride = self.bundle.manifest.stride
        self.hop = hop or default_hop(self.spec.input, stride)
        if self.hop % stride and self.hop < self.spec.input.window:
            log.info("A hop that is a multiple of %d would let decisions share work.", stride)
        self.backend = open_backend(self.bundle, backend, precision)
        self.auxiliaries = AuxiliaryNetworks(self.bundle, self.backend)
        self._runners: WeakSet[Runner] = WeakSet()
        self._pushed: Pipeline | None = None
        self._last_pushed: Frame | None = None
        if self.spec.notice:
            log.warning("%s", self.spec.notice)
        if not self.spec.trained:
            log.warning("%s is untrained: it shows speed, and its answers mean nothing.", bundle)

    def run(
        self,
        *sources: str | Path | int,
        boxes: str | Path | None = None,
        output: str | Path | None = None,
        events: str | Path | None = None,
        render: str | Path | None = None,
        mqtt: str | None = None,
        serve: str | int | None = None,
        on_event: Callable[[Event], object] | None = None,
        frame_rate: float = DEFAULT_FRAME_RATE,
        progress: bool = False,
    ) -> Generator[Decision, None, None]:
        """Yield the decisions for videos, image folders taken at `frame_rate`, and live sources.

        `boxes` is a MOT file; without one, the bundle's detector finds the people. `output` and
        `events` are JSON Lines or CSV files, `mqtt` a broker, and `serve` the live page's port or
        HOST:PORT. `render` is an MP4, which appears when the source ends or `stop` is called.
        For a still-image model, `boxes` holds groups, and `render` may be a picture or a folder.
        """
        opened = open_sources(sources, frame_rate)
        inputs = (*map(str, sources), *(one.name for one in opened), boxes, self.bundle.folder)
        refuse_overlap(inputs, (output, events, render))
        photos = [one for one in opened if self.takes_as_photos(one)]
        are_photos = len(photos) == len(opened)
        into_photos = are_photos and Path(render or "").suffix.lower() not in VIDEO_SUFFIXES
        given = Path(boxes) if boxes else None
        table = read_groups(given) if given and are_photos and names_pictures(given) else None
        if len(opened) > 1 and ((boxes and table is None) or (render and not into_photos)):
            raise GroupactError(
                "A boxes file or an annotated video belongs to one source. Run each apart."
            )
        self._runners.add(runner := Runner(opened))  # first, so that an early stop is not lost
        with ExitStack() as stack:
            sinks = open_sinks(stack, opened, self.spec, output, events, mqtt, serve, on_event)
            video = None
            if render and into_photos:
                from .outputs.render.photos import AnnotatedPhotos

                sinks.append(
                    AnnotatedPhotos(Path(render), [p for one in photos for p in one.paths])
                )
            elif render:
                from .outputs.render.video import annotated_video

                video = stack.enter_context(annotated_video(Path(render), opened[0].frame_rate))
                sinks.append(video)

            def start(source: Source, threads: ThreadGroup) -> Iterator[Answer]:
                frames: Iterator[Frame]
                if given and table is not None:
                    assert isinstance(source, ImageFolder)
                    frames = with_groups(source, table, given)
                else:
                    frames = (
                        with_boxes(source, given, threads.stopping)
                        if given
                        else source.read(threads.stopping)
                    )
                if video:
                    frames = video.watch(frames)
                if progress and not source.is_live:
                    frames = track(frames, "Recognising", source.length)
                return self.pipeline(source.name).run(frames, threads, self.takes_as_photos(source))

            if boxes is None:
                self.load_detector()
            yield from runner.decisions(start, sinks)

    def stop(self) -> None:
        """End the runs in progress as if their sources had ended. Safe in a signal handler."""
        for runner in list(self._runners):
            runner.stop()

    def push(
        self,
        pixels: np.ndarray,
        time: float,
        boxes: ArrayLike | None = None,
        ids: ArrayLike | None = None,
    ) -> list[Decision]:
        """Take the next frame, and return the decisions that it completes: mostly none or one.

        `pixels` is RGB uint8 `[H, W, 3]`, `time` is in seconds, and `boxes` is `[N, 4]`, corners in
        pixels, or None to use the detector. All are copied, so buffers can be reused at once.
        """
        picture = np.array(pixels, order="C")
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
            raise GroupactError(
                f"A frame must be RGB uint8 of shape H×W×3, not {picture.dtype} {picture.shape}."
            )
        check_picture("The frame", picture.shape[1], picture.shape[0])
        last = self._last_pushed
        if not math.isfinite(time) or (last and time <= last.time):
            raise GroupactError(
                f"Times must be finite and rising, which {time} is not. "
                "Call flush() before starting another video."
            )
        if boxes is None:
            self.load_detector()
        people = None if boxes is None else as_people(boxes, ids)
        frame = Frame(last.index + 1 if last else 0, float(time), picture, people)
        self._last_pushed, self._pushed = frame, self._pushed or self.pipeline("pushed")
        return self._pushed.push(frame)

    def flush(self) -> list[Decision]:
        """End the pushed video, and return its last decisions. The next `push` starts another."""
        pipeline, self._pushed, self._last_pushed = self._pushed, None, None
        return pipeline.flush() if pipeline else []

    def pipeline(self, source: str, follower: Callable[[], FindsPeople] | None = None) -> Pipeline:
        own = self.auxiliaries.follower if self._needs_people else None
        casting = SubjectFinder(
            self.spec, source, follower or own, lambda: self.auxiliaries.segmenter, self._region
        )
        return Pipeline(self.spec, self.backend, self.hop, source, casting)

    def takes_as_photos(self, source: Source) -> TypeGuard[ImageFolder]:
        """A still-image model answers for every picture of a folder, and links none to the next."""
        return bool(self.spec.groups) and isinstance(source, ImageFolder)

    @property
    def _needs_people(self) -> bool:
        """Without a detector, a still-image model takes the whole picture for one group."""
        return bool(self.spec.detector or not self.spec.groups)

    def load_detector(self) -> None:
        """Before the first frame, so that a missing one is reported at once."""
        if self._needs_people:
            self.auxiliaries.detector  # noqa: B018
