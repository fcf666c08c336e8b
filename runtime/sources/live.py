"""Cameras and streams. They are decoded without pause, and reopened whenever they fail."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from threading import Event

import av
from av.container import InputContainer

from ..base.errors import GroupactError
from ..base.redact import redact
from ..frames.frame import Frame
from ..frames.notices import Notice, SceneEnd, SceneStart
from .images import DEFAULT_FRAME_RATE
from .source import Source
from .video import decode_whole, frame_rate, timed_frames

log = logging.getLogger(__name__)

TIMEOUTS = (8.0, 3.0)  # seconds to open, and seconds of silence that count as a dead connection
FIRST_RETRY, LAST_RETRY = 0.25, 1.5
QUICK_START = {"analyzeduration": "500000"}  # microseconds


class LiveSource(Source, ABC):
    is_live = True
    frame_rate = DEFAULT_FRAME_RATE

    def __init__(self, name: str) -> None:
        self.name = redact(name)

    @abstractmethod
    def connect(self) -> AbstractContextManager[InputContainer]: ...

    def read(self, stopping: Event) -> Generator[Frame | Notice, None, None]:
        """Indices and times run on across a reconnection, whose first frame starts a new scene."""
        index, last_time, began = 0, 0.0, time.monotonic()
        delay, reported = FIRST_RETRY, None
        while not stopping.is_set():
            cause = "the stream ended"
            try:
                with self.connect() as container:
                    if not container.streams.video:
                        raise GroupactError(f"{self.name}: holds no video. Check the address.")
                    if self.is_recording(container):
                        yield from timed_frames(
                            decode_whole(container, self.name), frame_rate(container)
                        )
                        yield SceneEnd()
                        return
                    for frame in timed_frames(_pictures(container, self), frame_rate(container)):
                        frame.arrived = time.monotonic()
                        if frame.index == 0:
                            began = began if index else frame.arrived
                            offset = max(frame.arrived - began, last_time + 1e-3) if index else 0.0
                            yield SceneStart()
                            if reported:
                                log.info("%s: connected.", self.name)
                            delay, reported = FIRST_RETRY, None
                        frame.index, frame.time = index, offset + frame.time
                        index, last_time = index + 1, frame.time
                        yield frame
                        if stopping.is_set():
                            return
            except (av.FFmpegError, OSError) as error:
                cause = redact(str(error.strerror))  # the error's own text holds the whole address
                if not index and self.is_hopeless(error):
                    raise GroupactError(
                        f"{self.name}: cannot be opened ({cause}). Check the address and login."
                    ) from None
            if cause != reported and not stopping.is_set():
                log.warning("%s: %s. Trying again until it answers.", self.name, reported := cause)
                yield SceneEnd(cause)
            stopping.wait(delay)
            delay = min(2 * delay, LAST_RETRY)

    def is_hopeless(self, error: Exception) -> bool:
        """Whether a failure before the first frame is a mistake that waiting will not mend."""
        return True

    def is_recording(self, container: InputContainer) -> bool:
        return False


class NetworkStream(LiveSource):
    def __init__(self, address: str) -> None:
        super().__init__(address)
        scheme, _, rest = address.partition("://")
        self._address = f"{scheme.lower()}://{rest}"

    def connect(self) -> InputContainer:
        # Over UDP a lost packet smears the picture until the next key frame.
        options = QUICK_START | {"rtsp_transport": "tcp"}
        return av.open(
            self._address, container_options=options, timeout=TIMEOUTS, metadata_errors="ignore"
        )

    def is_hopeless(self, error: Exception) -> bool:
        refusals = (av.HTTPUnauthorizedError, av.HTTPForbiddenError, av.ProtocolNotFoundError)
        # An RTSP server answers 404 while its camera is away; a web server means it.
        is_absent = isinstance(error, av.HTTPNotFoundError) and self._address.startswith("http")
        return isinstance(error, refusals) or is_absent

    def is_recording(self, container: InputContainer) -> bool:
        """A file on a web server is processed whole, like any other."""
        return self._address.startswith("http") and bool(container.duration)


class UsbCamera(LiveSource):
    def __init__(self, device: Path) -> None:
        super().__init__(str(device))
        self._device = device
        if not device.exists():
            raise GroupactError(
                f"{device}: no such camera. List them with `v4l2-ctl --list-devices`."
            )

    def connect(self) -> InputContainer:
        return av.open(str(self._device), format="v4l2", timeout=TIMEOUTS)


def _pictures(container: InputContainer, source: Source) -> Iterator[av.VideoFrame]:
    stream = container.streams.video[0]
    for packet in container.demux(stream):
        if source.on_packet:
            source.on_packet(packet)
        try:
            yield from stream.decode(packet)
        except av.InvalidDataError:  # joining between key frames, or a damaged packet
            continue
