"""A site's camera: its source, and the footage that is kept as it is read."""

import logging
import os
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import av

from ..base.errors import GroupactError
from ..frames.frame import Frame
from ..frames.notices import Notice, SceneStart
from ..people.given import with_boxes
from ..people.region import Region
from ..sources import open_source
from ..sources.source import Source
from .footage import Footage
from .site import CameraSettings, local_path

log = logging.getLogger(__name__)


class Camera(Source):
    """It has the site's name for it, so its address shows nowhere."""

    def __init__(self, name: str, settings: CameraSettings, folder: Path) -> None:
        self.name, self.settings, self.footage = name, settings, Footage()
        self.zones = {zone: Region(points) for zone, points in settings.zones.items()}
        self.region = Region(settings.region) if settings.region else None
        self._address = text = settings.source.get_secret_value()
        # A USB camera is looked for when it is read: one that is unplugged stops no other.
        is_device = text.isdecimal() or text.startswith("/dev/")
        path = folder / local_path(text)
        is_file = any(map(os.path.exists, (str(path), text)))  # pathlib raises on a long URL
        self.source = None if is_device else open_source(path if is_file else text)
        is_recording = bool(self.source and not self.source.is_live)
        if (settings.loop or settings.boxes) and not is_recording:
            raise GroupactError("`loop` and `boxes` are for a recording. Take them out.")
        self.is_live = settings.loop or not is_recording
        self.frame_rate = self.source.frame_rate if self.source else 0
        self.length = self.source.length if self.source and not self.is_live else None
        if settings.boxes and not settings.boxes.is_file():
            raise GroupactError(f"{settings.boxes}: no such file. Check the path.")

    def read(self, stopping: threading.Event) -> Generator[Frame | Notice, None, None]:
        source = self.source or open_source(self._address)
        if source.is_live:
            source.name, source.on_packet = self.name, self.footage.packet
        boxes, has_warned = self.settings.boxes, False

        def once() -> Iterable[Frame | Notice]:
            return with_boxes(source, boxes, stopping) if boxes else source.read(stopping)

        for item in _looped(once, self.frame_rate, stopping) if self.settings.loop else once():
            try:
                if isinstance(item, Frame):
                    self.footage.frame(item)
            except av.FFmpegError as error:
                if not has_warned:
                    log.warning("%s: no clips can be made (%s).", self.name, error.strerror)
                has_warned = True
            yield item


def _looped(
    once: Callable[[], Iterable[Frame | Notice]], rate: float, stopping: threading.Event
) -> Iterator[Frame | Notice]:
    """A recording as a camera would give it: at its own pace, and without end."""
    yield SceneStart()
    began, index, offset, at = time.monotonic(), 0, 0.0, 0.0
    while not stopping.is_set():
        for frame in (item for item in once() if isinstance(item, Frame)):
            at = offset + frame.time
            stopping.wait(began + at - time.monotonic())
            yield replace(frame, index=index, time=at, arrived=time.monotonic())
            index += 1
        offset = at + 1 / rate
