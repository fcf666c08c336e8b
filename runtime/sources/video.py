"""Video files, through FFmpeg."""

import threading
from bisect import bisect_left
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from ..base.errors import GroupactError
from ..base.limits import check_picture
from ..frames.frame import Frame
from .images import DEFAULT_FRAME_RATE
from .source import Recording

SUFFIXES = {
    ".3gp",
    ".avi",
    ".flv",
    ".gif",
    ".m4v",
    ".mkv",
    ".mov",
    ".mp4",
    ".mpeg",
    ".mpg",
    ".mts",
    ".ts",
    ".webm",
    ".wmv",
}
SEEKABLE = {"mp4", "matroska"}
REMEDY = "Copy it again, or keep what is readable with `ffmpeg -i DAMAGED REPAIRED.mp4`."
MISSING_SECONDS = 0.5  # whole files, too, end a little before the length that they state


class _Converter(threading.local):
    """Setting up a conversion costs more than running it, and threads cannot share one."""

    def __init__(self) -> None:
        self.reformatter = VideoReformatter()


_converter = _Converter()


def upright_rgb(frame: av.VideoFrame) -> np.ndarray:
    pixels = _converter.reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
    return np.rot90(pixels, round(frame.rotation / 90))


def timed_frames(pictures: Iterator[av.VideoFrame], rate: float) -> Iterator[Frame]:
    """Times are presentation timestamps from the first frame. One that is absent or runs
    backwards, as in raw H.264 or joined recordings, continues at the nominal rate.
    """
    time, offset = -1 / rate, None
    for index, picture in enumerate(pictures):
        check_picture(f"Frame {index}", picture.width, picture.height)
        stamp = picture.time
        if stamp is not None and offset is not None and stamp + offset > time:
            time = stamp + offset
        else:
            time += 1 / rate
            offset = None if stamp is None else time - stamp
        yield Frame(
            index,
            time,
            partial(upright_rgb, picture),
            decoded=picture,
            is_as_decoded=not picture.rotation,
        )


class VideoFile(Recording):
    def __init__(self, path: Path) -> None:
        self._path = path
        self.name = str(path)
        with self._open() as container:
            stream = container.streams.video[0]
            check_picture(path, stream.width, stream.height)
            self.frame_rate = frame_rate(container)
            self.length = stream.frames or None

    def frames(self) -> Generator[Frame, None, None]:
        with self._open() as container:
            yield from timed_frames(decode_whole(container, self.name), self.frame_rate)

    @property
    def times(self) -> Sequence[float]:
        return self._index()[0]

    def frames_from(self, time: float) -> Iterator[Frame]:
        times, stamps = self._index()
        if not stamps or time <= 0:
            yield from self.frames()
            return
        with self._open() as container:
            stream = container.streams.video[0]
            container.seek(stamps[max(bisect_left(times, time) - 1, 0)], stream=stream)
            for picture in decode_whole(container, self.name):
                index = min(bisect_left(stamps, picture.pts or 0), len(stamps) - 1)
                yield Frame(
                    index,
                    times[index],
                    partial(upright_rgb, picture),
                    decoded=picture,
                    is_as_decoded=not picture.rotation,
                )

    def _index(self) -> tuple[list[float], list[int]]:
        status = self._path.stat()
        return _index_of(self._path, status.st_size, status.st_mtime_ns)

    def _open(self) -> InputContainer:
        try:
            # An absolute path, so that FFmpeg never takes a colon in the name for a protocol.
            container = av.open(str(self._path.absolute()), metadata_errors="ignore")
        except av.FFmpegError as error:
            raise GroupactError(
                f"{self.name}: cannot be opened as a video ({error.strerror}). "
                "If it was cut short while being copied or recorded, get a whole copy."
            ) from error
        # FFmpeg would play a text file as a terminal animation.
        if not container.streams.video or container.format.name == "tty":
            container.close()
            raise GroupactError(f"{self.name}: holds no video. Give a video or a folder of images.")
        return container


@lru_cache(maxsize=256)
def _index_of(path: Path, _size: int, _changed: int) -> tuple[list[float], list[int]]:
    """Every frame's time and raw timestamp. The second is empty where a seek cannot be trusted."""
    video = VideoFile(path)
    with video._open() as container, suppress(av.FFmpegError):
        stream = container.streams.video[0]
        if SEEKABLE.intersection(container.format.name.split(",")):
            packets = (p for p in container.demux(stream) if p.size and not p.is_discard)
            stamps = sorted(packet.pts for packet in packets if packet.pts is not None)
            if stamps and len(set(stamps)) == (stream.frames or len(stamps)):
                return [
                    float((stamp - stamps[0]) * (stream.time_base or 0)) for stamp in stamps
                ], stamps
    return [frame.time for frame in video.frames()], []


def frame_rate(container: InputContainer) -> float:
    return float(container.streams.video[0].guessed_rate or DEFAULT_FRAME_RATE)


def decode_whole(container: InputContainer, name: str) -> Iterator[av.VideoFrame]:
    """Every picture of a recording, and then an error if it was not all there."""
    stream = container.streams.video[0]
    stream.thread_type = "AUTO"
    packets = pictures = 0
    end = 0.0  # of any stream, as the stated length covers the sound too
    try:
        for packet in container.demux():
            if packet.pts is not None and packet.time_base:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is not stream:
                continue
            # A transport stream flags every splice between two recordings this way.
            if packet.is_corrupt and container.format.name != "mpegts":
                raise av.InvalidDataError(0, "a frame is incomplete")
            packets += packet.size > 0
            for picture in stream.decode(packet):
                pictures += 1
                yield picture
    except av.FFmpegError as error:
        raise GroupactError(
            f"{name}: is damaged or cut short after {pictures} frames ({error.strerror}). {REMEDY}"
        ) from error
    stated = (container.duration or 0) / av.time_base
    if stream.frames:  # an AVI counts dropped frames, so its time must fall short as well
        stated = float((stream.duration or 0) * (stream.time_base or 0)) or stated
        if "avi" in container.format.name:
            stated = stream.frames / frame_rate(container)
        cut = packets < stream.frames and end < stated - 1.5 / frame_rate(container)
    else:
        cut = 0 < end < stated - MISSING_SECONDS
    if cut or not pictures:
        raise GroupactError(
            f"{name}: is cut short: it ends after {pictures} frames, "
            f"at {end:.1f} of {stated:.1f} seconds. {REMEDY}"
        )
