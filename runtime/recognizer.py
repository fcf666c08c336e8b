"""The Python interface to a bundle."""

import logging
import math
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from functools import partial
from itertools import count
from pathlib import Path
from time import sleep
from weakref import WeakSet

import numpy as np
from numpy.typing import ArrayLike

from .base.errors import GroupactError
from .base.files import refuse_overlap
from .base.limits import check_picture
from .base.progress import track
from .bundle.starter import find_bundle
from .frames.frame import Frame
from .frames.notices import Notice, SceneEnd, SceneStart
from .people.given import as_people, reader_with
from .people.region import Region, zone_regions
from .people.subjects import takes_photos
from .pipeline.decision import Decision
from .pipeline.events import Event
from .pipeline.model import LoadedModel
from .pipeline.pipeline import Pipeline
from .pipeline.runner import Runner
from .pipeline.sink import Sink
from .sinks import open_page, open_render, open_sinks
from .sources import Source, open_sources
from .sources.images import ImageFolder

log = logging.getLogger(__name__)


class Recognizer(LoadedModel):
    """Loads a bundle once; then `run` takes sources, and `push` frames that you decode yourself.

    `bundle` is a folder from `groupact export`, or "starter".
    `hop` is the distance between key frames, in frames at the bundle's rate. `region` is the
    region of play: two corners or a polygon, in pixels or in fractions of the picture.
    `zones` names such areas, and each gets its own decisions and events.
    """

    def __init__(
        self,
        bundle: str | Path | None = None,
        *,
        backend: str = "auto",
        precision: str = "auto",
        hop: int | None = None,
        region: str | ArrayLike | None = None,
        zones: Mapping[str, str | ArrayLike] | None = None,
    ) -> None:
        self._region = None if region is None else Region(region)
        self._zones = zone_regions(zones)
        super().__init__(find_bundle(bundle), backend, precision, hop)
        self._runners: WeakSet[Runner] = WeakSet()
        self._stops = 0
        self.has_stayed = False  # a run finished its sources, and kept its page open
        self._pushed: Pipeline | None = None
        self._last_pushed: Frame | None = None

    def run(
        self,
        *sources: str | Path | int | Source,
        boxes: str | Path | None = None,
        output: str | Path | None = None,
        events: str | Path | None = None,
        render: str | Path | None = None,
        mqtt: str | None = None,
        serve: str | int | None = None,
        on_event: Callable[[Event], object] | None = None,
        frame_rate: float | None = None,
        progress: bool = False,
        stay: bool = False,
    ) -> Generator[Decision, None, None]:
        """Yield the decisions for videos, folders of images, and live sources.

        `frame_rate` times images, which otherwise count as 25 a second, and bare video streams.
        `boxes` is a MOT file; without one, the bundle's detector finds the people. `output` and
        `events` are JSON Lines or CSV files, `mqtt` a broker, and `serve` the live page's port or
        HOST:PORT. `render` is an MP4; a recording's appears when it ends or `stop` is called.
        For a still-image model, `boxes` holds groups, and `render` may be a picture or a folder.
        With `stay`, the page is served after the sources have ended, until `stop` is called.
        """
        sinks: list[Sink] = []
        stops = self._stops
        self._runners.add(runner := Runner(sinks))  # first, so that an early stop is not lost
        opened = open_sources(sources, frame_rate)
        inputs = (*(one.name for one in opened), boxes, self.bundle.folder)
        refuse_overlap(inputs, (output, events, render))
        photos = [one for one in opened if isinstance(one, ImageFolder) and takes_photos(self.spec)]
        reader = reader_with(Path(boxes) if boxes else None, opened, len(photos) == len(opened))

        def read(source: Source, stopping: threading.Event) -> Iterable[Frame | Notice]:
            items = reader(source, stopping)
            if progress and not source.is_live:
                items = _with_progress(items, source.length)
            return _each_alone(items) if source in photos else items

        with ExitStack() as page, ExitStack() as stack:
            if serve is not None:
                sinks.append(open_page(page, opened, self.spec, str(serve)))
            sinks += open_sinks(stack, opened, output, events, mqtt, on_event)
            if render:
                sinks.append(open_render(stack, Path(render), opened, photos))
            if boxes is None:
                self.load_detector()
            for source in opened:
                pipeline = self.pipeline(source.name, self._zones, self._region)
                runner.add(source, pipeline, partial(read, source))
            yield from runner.decisions()
            stack.close()
            if stay and serve is not None and self._stops == stops:
                self.has_stayed = True
                log.info("The page stays open. Ctrl-C ends it.")
                while self._stops == stops:  # no lock, which a signal handler could not take
                    sleep(0.1)

    def stop(self) -> None:
        """End the runs in progress at once. Safe in a signal handler.

        Windows that are not yet decided are dropped. Events are ended, and outputs finished.
        """
        self._stops += 1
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
        self._last_pushed = frame
        self._pushed = self._pushed or self.pipeline("pushed", self._zones, self._region)
        return [one for answer in self._pushed.push(frame) for one in answer.decisions]

    def flush(self) -> list[Decision]:
        """End the pushed video, and return its last decisions. The next `push` starts another."""
        pipeline, self._pushed, self._last_pushed = self._pushed, None, None
        answers = pipeline.push(SceneEnd()) if pipeline else []
        return [one for answer in answers for one in answer.decisions]


def _with_progress(items: Iterable[Frame | Notice], total: int | None) -> Iterator[Frame | Notice]:
    with closing(track(count(), "Recognising", total)) as bar:
        for item in items:
            if isinstance(item, Frame):
                next(bar)
            yield item


def _each_alone(photos: Iterable[Frame | Notice]) -> Iterator[Frame | Notice]:
    for photo in photos:
        if isinstance(photo, Frame):
            yield from (SceneStart(), photo, SceneEnd())
