"""What an address can be: a stream, a snapshot to poll, or a file on a web server."""

import errno
import time
from collections.abc import Generator, Iterator
from pathlib import Path, PurePosixPath
from threading import Event
from typing import IO

import av
from av.container import InputContainer

from ..base.address import Address
from ..base.errors import GroupactError
from .container import (
    PLAYLISTS,
    VIDEO_SUFFIXES,
    is_fragmented,
    is_pictures,
    open_container,
    open_file,
)
from .live import OPEN_SECONDS, QUICK_START, SILENT_SECONDS, LiveSource, Picture
from .source import Source
from .tls import REMEDY, certificate_fault, tls_options
from .video import Video

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "srt", "udp", "tcp")
POLL_SECONDS = 0.1  # between two requests for a snapshot, at least
SEGMENT_SECONDS = 30.0  # a playlist is silent from one segment to the next
DOWNLOAD_SECONDS = 30.0  # of silence that ends a file's download
FILE_SUFFIXES = VIDEO_SUFFIXES - {".flv", ".ts"}  # those two are how streams are named, too
# Over UDP a lost packet smears the picture until the next key frame, so it is the second choice.
STREAM_OPTIONS = QUICK_START | {"rtsp_flags": "prefer_tcp"}


class UnreachableError(GroupactError):
    @classmethod
    def of(cls, address: Address, error: av.FFmpegError) -> "UnreachableError":
        cause = error.strerror
        return cls(f"{address.name}: cannot be opened as a video ({cause}). Check the address.")


def open_address(address: Address, rate: float | None) -> Source:
    """Only a web server can say whether it has a file or a camera, so it is asked at once."""
    stream = NetworkStream(address)
    if not address.scheme.startswith("http"):
        return stream
    try:
        container = stream.connect()
    except av.FFmpegError as error:
        if _suffix(address) in FILE_SUFFIXES and "?" not in address.tail:
            raise UnreachableError.of(address, error) from None
        return stream
    if not _is_file(container):
        stream.opened = container  # some cameras take only one connection
        return stream
    with container:  # it is opened again, as a quick start measures no frame rate
        needs_copy = "mp4" in container.format.name and not _has_packet(container)
    return WebVideo(address, rate, needs_copy)


class WebVideo(Video):
    def __init__(self, address: Address, rate: float | None, needs_copy: bool) -> None:
        self._address = address
        self._copy: IO[bytes] | None = None
        if needs_copy:
            from .fetcher import Fetcher

            self._copy = Fetcher(address, DOWNLOAD_SECONDS).download()
        with self._open() as container:
            super().__init__(address.name, container, rate)

    def _open(self) -> InputContainer:
        options = {"reconnect": "1", "reconnect_delay_max": "4"}
        try:
            if self._copy:
                return open_file(Path(f"/dev/fd/{self._copy.fileno()}"))
            return _connect(self._address, options, DOWNLOAD_SECONDS)
        except av.FFmpegError as error:
            raise UnreachableError.of(self._address, error) from None


class NetworkStream(LiveSource):
    def __init__(self, address: Address) -> None:
        super().__init__(address.name)
        self._address = address
        self.opened: InputContainer | None = None
        if _suffix(address) in (".m3u8", ".mpd"):
            self.silent_seconds = SEGMENT_SECONDS

    def connect(self) -> InputContainer:
        container, self.opened = self.opened, None
        return container or _connect(self._address, STREAM_OPTIONS, self.silent_seconds)

    def pictures(self, stopping: Event) -> Generator[Picture, None, None]:
        with self.connect() as container:
            if self._address.scheme.startswith("http") and _is_file(container):
                raise GroupactError(
                    f"{self.name}: is a recording, but did not answer at the start. Run it again."
                )
            pictures = self.decode(container, stopping)
            yield from (
                _paced(pictures, stopping) if container.format.name in PLAYLISTS else pictures
            )
            is_snapshot = is_pictures(container)
        while is_snapshot and not stopping.wait(POLL_SECONDS):
            with _connect(self._address, QUICK_START, SILENT_SECONDS, SILENT_SECONDS) as container:
                yield from self.decode(container, stopping)

    def is_hopeless(self, error: Exception) -> bool:
        refusals = (av.HTTPUnauthorizedError, av.HTTPForbiddenError, av.ProtocolNotFoundError)
        # An RTSP server answers 404 while its camera is away; a web server means it.
        is_web = self._address.scheme.startswith("http")
        return isinstance(error, refusals) or (is_web and isinstance(error, av.HTTPNotFoundError))


def _connect(
    address: Address, options: dict[str, str], silence: float, patience: float = OPEN_SECONDS
) -> InputContainer:
    timeout = max(patience, silence), silence
    if address.scheme == "https" and _suffix(address) == ".m3u8":
        from .fetcher import Fetcher

        if url := (fetcher := Fetcher(address, silence)).locate():  # or FFmpeg says why not
            options = options | {"http_persistent": "0"}
            return open_container(url, options, timeout=timeout, io_open=fetcher)
    try:
        return open_container(address.url, options | tls_options(), timeout=timeout)
    except av.FFmpegError as error:
        if error.errno == errno.EIO and (fault := certificate_fault(address)):
            raise UnreachableError(f"{address.name}: {fault}. {REMEDY}") from None
        raise


def _has_packet(container: InputContainer) -> bool:
    """An MP4 has none if its index is at the end, and the server cannot go back."""
    try:
        return any(packet.size for packet in container.demux())
    except av.FFmpegError:
        return False


def _suffix(address: Address) -> str:
    return PurePosixPath(address.tail.partition("?")[0]).suffix.lower()


def _is_file(container: InputContainer) -> bool:
    kind = container.format.name
    if kind in PLAYLISTS:
        return bool(container.duration)
    if is_pictures(container) or kind == "mpjpeg":
        return False
    # A live MP4 gives the length of its first fragment.
    has_frames = any(stream.frames for stream in container.streams)
    has_length = (
        has_frames and not is_fragmented(container) if "mp4" in kind else container.duration
    )
    return (container.size or 0) > 0 or bool(has_length)


def _paced(pictures: Iterator[Picture], stopping: Event) -> Iterator[Picture]:
    """A segment arrives at once, and most of its windows would be skipped to stay current."""
    offset = None
    for picture in pictures:
        if picture.stamp is not None:
            now = time.monotonic()
            if offset is None or abs(picture.stamp + offset - now) > 1:
                offset = now - picture.stamp
            stopping.wait(max(picture.stamp + offset - now, 0))
        yield picture
