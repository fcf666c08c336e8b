"""Where frames come from."""

import os
import re
from collections import Counter
from collections.abc import Generator, Sequence
from pathlib import Path

from ..base.errors import GroupactError
from ..base.redact import redact
from ..frames.frame import Frame
from .folders import expand_folder
from .gstreamer import GStreamerPipeline
from .images import DEFAULT_FRAME_RATE, SUFFIXES, ImageFolder, list_images
from .live import NetworkStream, UsbCamera
from .source import Recording, Source
from .video import SUFFIXES as VIDEO_SUFFIXES
from .video import VideoFile

__all__ = [
    "DEFAULT_FRAME_RATE",
    "Source",
    "expand_folder",
    "open_recording",
    "open_source",
    "open_sources",
    "videos_below",
]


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


def videos_below(folder: Path) -> list[Path]:
    """At any depth, but for hidden files and folders."""
    paths = (path for path in folder.rglob("*") if path.suffix.lower() in VIDEO_SUFFIXES)
    return sorted(
        p
        for p in paths
        if not any(n[0] == "." for n in p.relative_to(folder).parts) and p.is_file()
    )


class _Unreadable(Recording):
    """A bad file among several. It fails in its turn, and so stops no other."""

    frame_rate = DEFAULT_FRAME_RATE

    def __init__(self, name: str, error: GroupactError) -> None:
        self.name, self._error = name, error

    def frames(self) -> Generator[Frame, None, None]:
        yield from ()
        raise self._error


def open_sources(sources: Sequence[str | Path | int], frame_rate: float) -> list[Source]:
    """Each with a name of its own, even where two addresses differ only in their passwords."""
    if not sources:
        raise GroupactError("Give at least one source.")
    listed: list[str | Path | int] = []
    for source in sources:
        is_folder = not isinstance(source, int) and os.path.isdir(source)  # noqa: PTH112
        has_frames = not is_folder or list_images(Path(str(source)))
        listed += [source] if has_frames else videos_below(Path(str(source))) or [source]
    opened: list[Source] = []
    for source in listed:
        try:
            opened.append(open_source(source, frame_rate))
        except GroupactError as error:
            if len(listed) == 1 or not os.path.isfile(str(source)):  # noqa: PTH113
                raise
            opened.append(_Unreadable(str(source), error))
    seen: Counter[str] = Counter()
    for one in opened:
        seen[one.name] += 1
        one.name += f" ({seen[one.name]})" if seen[one.name] > 1 else ""
    return opened
