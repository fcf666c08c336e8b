"""Where frames come from."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..errors import GroupactError
from ..redact import redact
from .frame import Frame, Recording, Source
from .gstreamer import GStreamerPipeline
from .images import DEFAULT_FRAME_RATE, SUFFIXES, ImageFolder
from .live import NetworkStream, UsbCamera
from .video import VideoFile

__all__ = ["DEFAULT_FRAME_RATE", "Frame", "Source", "open_recording", "open_source", "open_sources"]


def open_recording(path: Path, frame_rate: float = DEFAULT_FRAME_RATE) -> Recording:
    if not path.exists():
        raise GroupactError(f"{path}: no such file or folder. Check the path.")
    is_images = path.is_dir() or path.suffix.lower() in SUFFIXES
    return ImageFolder(path, frame_rate) if is_images else VideoFile(path)


def open_source(source: str | Path | int, frame_rate: float = DEFAULT_FRAME_RATE) -> Source:
    """A video, a folder of images taken at `frame_rate`, a camera's number or device, a URL, or a
    GStreamer pipeline. A `Path` is never taken for a number, a URL or a pipeline.
    """
    text = str(source)  # tested with os.path, since pathlib raises on a very long URL
    if not isinstance(source, int) and (os.path.isdir(text) or os.path.isfile(text)):  # noqa: PTH112, PTH113
        return open_recording(Path(text), frame_rate)
    if text.startswith(("/dev/video", "/dev/v4l/")):
        return UsbCamera(Path(text))
    if not isinstance(source, Path):
        if text.isdecimal():
            return UsbCamera(Path(f"/dev/video{text}"))
        if re.match(r"(?i)(rtsps?|rtmps?|https?|srt|udp|tcp)://", text):
            return NetworkStream(text)
        if re.match(r"\w+src( |$)", text) or " ! " in text:
            return GStreamerPipeline(text)
    raise GroupactError(
        f"{redact(text)}: no such file or folder. Give a video, a folder of images, a camera's "
        "number, a URL or a GStreamer pipeline."
    )


def open_sources(sources: Sequence[str | Path | int], frame_rate: float) -> list[Source]:
    """Each with a name of its own, even where two addresses differ only in their passwords."""
    if not sources:
        raise GroupactError("Give at least one source.")
    opened = [open_source(source, frame_rate) for source in sources]
    seen: Counter[str] = Counter()
    for source in opened:
        seen[source.name] += 1
        source.name += f" ({seen[source.name]})" if seen[source.name] > 1 else ""
    return opened
