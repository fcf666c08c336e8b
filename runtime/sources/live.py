"""Cameras and streams. They are decoded without pause, and reopened whenever they fail."""

import errno
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, closing
from pathlib import Path
from threading import Event
from typing import NamedTuple

import av
from av.container import InputContainer

from ..base.errors import GroupactError
from ..frames.frame import Frame
from ..frames.notices import Notice, SceneEnd, SceneStart
from .container import has_clock, video_streams
from .decoding import Clock, stamp_of
from .display import Display
from .faults import FaultFinder
from .images import DEFAULT_FRAME_RATE
from .source import Source

log = logging.getLogger(__name__)

OPEN_SECONDS, SILENT_SECONDS = 8.0, 3.0  # to connect; and without video, which counts as dead
FIRST_RETRY, LAST_RETRY = 0.25, 1.5
QUICK_START = {"analyzeduration": "500000", "fpsprobesize": "0"}  # microseconds; frames
LEAST_STEP = 1e-3  # seconds between two frames
BACKLOG_WAIT, BACKLOG_SECONDS = 0.003, 0.5  # a packet that came sooner was waiting; for how long
NO_PROTOCOL = 'This build of PyAV lacks it. Use "uridecodebin uri=ADDRESS ! videoconvert".'


class Picture(NamedTuple):
    decoded: av.VideoFrame
    display: Display
    stamp: float | None  # in seconds, on the camera's clock or else on ours


class LiveSource(Source, ABC):
    is_live = True
    frame_rate = DEFAULT_FRAME_RATE
    silent_seconds = SILENT_SECONDS

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def connect(self) -> AbstractContextManager[InputContainer]: ...

    def is_hopeless(self, error: Exception) -> bool:
        """Whether a failure before the first frame is a mistake that waiting will not mend."""
        return True

    def pictures(self, stopping: Event) -> Generator[Picture, None, None]:
        """One scene's."""
        with self.connect() as container:
            yield from self.decode(container, stopping)

    def read(self, stopping: Event) -> Generator[Frame | Notice, None, None]:
        """Indices and times run on across a reconnection, whose first frame starts a new scene."""
        index, last_time, began = 0, 0.0, 0.0
        delay, reported = FIRST_RETRY, None
        while not stopping.is_set():
            cause, first = "the stream ended", index
            clock, faults = Clock(self.frame_rate), FaultFinder()
            try:
                with closing(self.pictures(stopping)) as pictures:
                    for picture, display, stamp in pictures:
                        arrived = time.monotonic()
                        if index == first:
                            began = began if index else arrived
                            offset = max(arrived - began, last_time + LEAST_STEP) if index else 0.0
                            if reported:
                                log.info("%s: connected.", self.name)
                            delay, reported = FIRST_RETRY, None
                            yield SceneStart()
                        frame = display.frame(index, offset + clock.tick(stamp), picture)
                        frame.arrived, index, last_time = arrived, index + 1, frame.time
                        if fault := faults.check(picture, clock.time):
                            level = logging.WARNING if fault.reason else logging.INFO
                            log.log(
                                level, "%s: the picture is %s.", self.name, fault.reason or "back"
                            )
                            yield fault
                        yield frame
            except (av.FFmpegError, OSError) as error:
                # The error's own text holds the whole address.
                cause = "no answer" if isinstance(error, av.ExitError) else str(error.strerror)
                if not index and self.is_hopeless(error):
                    is_unknown = isinstance(error, av.ProtocolNotFoundError)
                    remedy = NO_PROTOCOL if is_unknown else "Check the address and login."
                    raise GroupactError(
                        f"{self.name}: cannot be opened ({cause}). {remedy}"
                    ) from None
            if cause != reported and not stopping.is_set():
                log.warning("%s: %s. Trying again until it answers.", self.name, reported := cause)
                yield SceneEnd(cause)
            stopping.wait(delay)
            delay = min(2 * delay, LAST_RETRY)

    def decode(self, container: InputContainer, stopping: Event) -> Iterator[Picture]:
        """Frames with no clock of their own are timed on arrival. Those that piled up while the
        stream was opened would seem to come at once, so they are left out, unless they are all.
        """
        if not (streams := video_streams(container)):
            raise GroupactError(f"{self.name}: holds no video. Check the address.")
        stream, display, held = streams[0], None, None
        is_timed, is_backlog = has_clock(container), not has_clock(container)
        opened = heard = time.monotonic()
        for packet in container.demux():
            now = time.monotonic()
            if stopping.is_set():
                return
            if packet.stream is not stream:
                if now - heard > self.silent_seconds:  # FFmpeg's timeout hears the sound go on
                    raise OSError(errno.ETIMEDOUT, "no video")
                continue
            is_backlog &= now - heard < BACKLOG_WAIT and now - opened < BACKLOG_SECONDS
            for picture in self.decode_packet(packet):
                if not (held or picture.key_frame) and stream.codec_context.name == "mpeg4":
                    continue  # unlike other decoders, it paints on grey until the first key frame
                display = display or Display.of(picture, stream)
                held = Picture(picture, display, stamp_of(picture, stream) if is_timed else now)
                if not is_backlog:
                    yield held
            heard = time.monotonic()
        if held and is_backlog:
            yield held

    def decode_packet(self, packet: av.Packet) -> list[av.VideoFrame]:
        if self.on_packet:
            self.on_packet(packet)
        try:
            return packet.decode()
        except av.FFmpegError:  # joining between key frames, or a damaged packet
            return []


class UsbCamera(LiveSource):
    def __init__(self, device: Path) -> None:
        super().__init__(str(device))
        self._device = device
        if not device.exists():
            raise GroupactError(
                f"{device}: no such camera. List them with `v4l2-ctl --list-devices`."
            )

    def connect(self) -> InputContainer:
        return av.open(str(self._device), format="v4l2", timeout=(OPEN_SECONDS, SILENT_SECONDS))
