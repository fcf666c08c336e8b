"""Opening a container, and choosing the stream that a player would show."""

import re
import warnings
from collections import Counter
from itertools import islice
from math import prod
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from .images import DEFAULT_FRAME_RATE

# Only a shortcut: a file with any other name is put to FFmpeg.
VIDEO_SUFFIXES = {
    ".3gp", ".avi", ".flv", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts",
    ".webm", ".wmv",
}  # fmt: skip
TEXT_SUFFIXES = {".csv", ".json", ".jsonl", ".txt"}
TEXT_ART = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would play text as a terminal animation
PLAYLISTS = {"hls", "dash", "concat"}
NO_VIDEO = "no video"
TILED = "a HEIC photo in tiles, which is not read; export it as JPEG"
_STILL = Disposition.attached_pic | Disposition.timed_thumbnails
# Before version 19, PyAV refuses a file whose title is not UTF-8 unless it is told otherwise.
_ANY_TITLE: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}
# The format is not known before it is open, so each is given the options of all.
warnings.filterwarnings("ignore", "The demuxer did not use", module=__name__)


def open_container(url: str, options: dict[str, str], **more: Any) -> InputContainer:
    """A `%d` in the name is never a pattern."""
    options = options | {"pattern_type": "none"}
    return av.open(url, "r", container_options=options, **more, **_ANY_TITLE)


def open_file(path: Path) -> InputContainer:
    # An absolute path, so that FFmpeg never takes a colon in the name for a protocol.
    return open_container(str(path.absolute()), {})


def video_streams(container: InputContainer) -> list[av.VideoStream]:
    """Best first: the default one, and then the largest. Cover art is none."""
    if container.format.name in TEXT_ART:
        return []
    streams = [s for s in container.streams.video if s.codec_context and not s.disposition & _STILL]
    return sorted(streams, key=lambda s: (not s.disposition & Disposition.default, -prod(size(s))))


def size(stream: av.VideoStream) -> tuple[int, int]:
    return stream.codec_context.width, stream.codec_context.height


def moving_stream(container: InputContainer) -> av.VideoStream | None:
    """The best stream that has more than one picture. This reads on in the container."""
    streams, counts = video_streams(container), Counter[int]()
    for packet in islice(container.demux(*streams), 200) if streams else ():
        counts[packet.stream_index] += packet.size > 0
        if counts[streams[0].index] > 1:
            break
    return next((stream for stream in streams if counts[stream.index] > 1), None)


def frame_rate(stream: av.VideoStream) -> float:
    rate = float(stream.guessed_rate or 0)
    return rate if 0 < rate < 1000 else DEFAULT_FRAME_RATE  # above that, it is the clock's rate


def is_pictures(container: InputContainer) -> bool:
    """Whether it is image files, one or several end to end."""
    return container.format.name == "image2" or container.format.name.endswith("_pipe")


def has_clock(container: InputContainer) -> bool:
    """FFmpeg makes up the timestamps of a bare stream."""
    return not (container.format.flags & Flags.no_timestamps.value or is_pictures(container))


def is_fragmented(container: InputContainer) -> bool:
    """Such an MP4's header tells only of its first fragment."""
    return bool(re.search("iso[56]|dash|cmfc", container.metadata.get("compatible_brands", "")))


def stated_frames(stream: av.VideoStream) -> int:
    """As the header counts them. 0 if it does not, or holds what a streamed AVI's always does."""
    return stream.frames if stream.frames < 2**30 else 0


def is_tiled_photo(container: InputContainer) -> bool:
    brands = container.metadata.get("compatible_brands", "")
    return "mif1" in brands and len(container.streams.video) > 1


def why_no_video(path: Path) -> str:
    """Empty if FFmpeg finds a video in the file."""
    if path.suffix.lower() in TEXT_SUFFIXES:
        return NO_VIDEO
    try:
        with open_file(path) as container:
            if container.format.name in PLAYLISTS:
                return "a playlist"
            if is_tiled_photo(container):
                return TILED
            return "" if moving_stream(container) else NO_VIDEO
    except OSError as error:
        return str(error.strerror)
    except av.FFmpegError:
        return NO_VIDEO
