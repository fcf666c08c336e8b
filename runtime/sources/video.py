"""Video files, on a disk or a web server, through FFmpeg."""

from bisect import bisect_left
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from ..base.errors import GroupactError
from ..base.limits import check_picture
from ..frames.frame import Frame
from .container import (
    TILED,
    frame_rate,
    has_clock,
    is_fragmented,
    is_tiled_photo,
    moving_stream,
    open_file,
    size,
    stated_frames,
    video_streams,
)
from .decoding import Playback
from .display import Display
from .source import Recording

SEEKABLE = {"mp4", "matroska"}


class Video(Recording):
    """`rate` times a bare stream, in place of the rate that it states."""

    def __init__(self, name: str, container: InputContainer, rate: float | None) -> None:
        self.name = name
        if is_tiled_photo(container):
            raise GroupactError(f"{name}: is {TILED}.")
        if not (streams := video_streams(container)):
            raise GroupactError(f"{name}: holds no video. Give a video or a folder of images.")
        stream = (len(streams) > 1 and moving_stream(container)) or streams[0]
        check_picture(name, *size(stream))
        self._stream, self._has_clock = stream.index, has_clock(container)
        self.frame_rate = rate if rate and not self._has_clock else frame_rate(stream)
        length = 0 if is_fragmented(container) else stated_frames(stream)
        if container.format.name in ("avi", "ivf"):  # they count ticks as frames
            length = round(length * (stream.time_base or 0) * self.frame_rate)
        self.length = length or None

    def _open(self) -> InputContainer:
        raise NotImplementedError

    def _video_in(self, container: InputContainer) -> av.VideoStream:
        return next(stream for stream in container.streams.video if stream.index == self._stream)

    def frames(self) -> Generator[Frame, None, None]:
        with self._open() as container:
            playback = Playback(self._video_in(container), self.name, self.frame_rate)
            yield from playback.frames(use_stamps=self._has_clock)

    @property
    def times(self) -> Sequence[float]:
        indices, times = zip(*((frame.index, frame.time) for frame in self.frames()), strict=True)
        return np.interp(range(indices[-1] + 1), indices, times).tolist()


class VideoFile(Video):
    def __init__(self, path: Path, rate: float | None = None) -> None:
        self.path, self.name = path, str(path)
        with self._open() as container:
            super().__init__(self.name, container, rate)

    @property
    def times(self) -> Sequence[float]:
        return self._index()[0]

    def frames_from(self, time: float) -> Iterator[Frame]:
        times, stamps = self._index()
        if not stamps or time <= 0:
            yield from self.frames()
            return
        with self._open() as container:
            stream, display = self._video_in(container), None
            container.seek(stamps[max(bisect_left(times, time) - 1, 0)], stream=stream)
            for picture in Playback(stream, self.name, self.frame_rate).pictures():
                index = min(bisect_left(stamps, picture.pts or 0), len(stamps) - 1)
                display = display or Display.of(picture, stream)
                yield display.frame(index, times[index], picture)

    def _index(self) -> tuple[Sequence[float], list[int]]:
        status = self.path.stat()
        return _index_of(self.path, self.frame_rate, status.st_size, status.st_mtime_ns)

    def _read_index(self) -> tuple[Sequence[float], list[int]]:
        """Every frame's time and raw timestamp. The second is empty where no seek is safe."""
        with self._open() as container, suppress(av.FFmpegError):
            stream = self._video_in(container)
            if SEEKABLE.intersection(container.format.name.split(",")):
                packets = (p for p in container.demux(stream) if p.size and not p.is_discard)
                stamps = sorted(packet.pts for packet in packets if packet.pts is not None)
                if stamps and len(set(stamps)) == (stream.frames or len(stamps)):
                    tick = stream.time_base or 0
                    return [float((stamp - stamps[0]) * tick) for stamp in stamps], stamps
        return super().times, []

    def _open(self) -> InputContainer:
        try:
            return open_file(self.path)
        except av.FFmpegError as error:
            raise GroupactError(
                f"{self.name}: cannot be opened as a video ({error.strerror}). "
                "If it was cut short while being copied or recorded, get a whole copy."
            ) from error


@lru_cache(maxsize=256)
def _index_of(
    path: Path, rate: float, _size: int, _changed: int
) -> tuple[Sequence[float], list[int]]:
    return VideoFile(path, rate)._read_index()
