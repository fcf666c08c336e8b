"""Where frames come from."""

import math
import os
import re
from collections import Counter
from collections.abc import Generator, Sequence
from pathlib import Path

from ..base.address import parse_address, safe_name
from ..base.errors import GroupactError
from ..frames.frame import Frame
from .folders import expand_folder
from .gstreamer import GStreamerPipeline
from .images import DEFAULT_FRAME_RATE, SUFFIXES, ImageFolder, is_animation
from .live import UsbCamera
from .network import SCHEMES, UnreachableError, open_address
from .source import Recording, Source
from .video import VideoFile

__all__ = [
    "DEFAULT_FRAME_RATE",
    "Source",
    "expand_folder",
    "open_recording",
    "open_source",
    "open_sources",
]


def open_recording(path: Path, frame_rate: float | None = None) -> Recording:
    if not path.exists():
        raise GroupactError(f"{path}: no such file or folder. Check the path.")
    _check_rate(frame_rate)
    if path.is_dir() or (path.suffix.lower() in SUFFIXES and not is_animation(path)):
        return ImageFolder(path, frame_rate or DEFAULT_FRAME_RATE)
    return VideoFile(path, frame_rate)


def open_source(source: str | Path | int, frame_rate: float | None = None) -> Source:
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
        if text.strip().partition("://")[0].lower() in SCHEMES and "://" in text:
            _check_rate(frame_rate)
            return open_address(parse_address(text), frame_rate)
        if re.match(r"\w+src( |$)", text) or " ! " in text:
            return GStreamerPipeline(text)
    raise GroupactError(
        f"{safe_name(text)}: no such file or folder. Give a video, a folder of images, a camera's "
        "number, a URL or a GStreamer pipeline."
    )


def _check_rate(frame_rate: float | None) -> None:
    if frame_rate is not None and not 0 < frame_rate < math.inf:
        raise GroupactError(f"The frame rate must be above zero, not {frame_rate}.")


class _Unreadable(Recording):
    """A bad file among several. It fails in its turn, and so stops no other."""

    frame_rate = DEFAULT_FRAME_RATE

    def __init__(self, name: str, error: GroupactError) -> None:
        self.name, self._error = name, error

    def frames(self) -> Generator[Frame, None, None]:
        yield from ()
        raise self._error


def open_sources(
    sources: Sequence[str | Path | int | Source], frame_rate: float | None
) -> list[Source]:
    """Each with a name of its own, even where two addresses differ only in their passwords."""
    if not sources:
        raise GroupactError("Give at least one source.")
    listed: list[str | Path | int | Source] = []
    for source in sources:
        if isinstance(source, str | Path) and os.path.isdir(source):  # noqa: PTH112
            listed += expand_folder(Path(source)).report(Path(source)).recordings or [source]
        else:
            listed.append(source)
    opened: list[Source] = []
    for source in listed:
        try:
            opened.append(source if isinstance(source, Source) else open_source(source, frame_rate))
        except GroupactError as error:
            is_file = os.path.isfile(str(source))  # noqa: PTH113
            if len(listed) == 1 or not (is_file or isinstance(error, UnreachableError)):
                raise
            opened.append(_Unreadable(str(source) if is_file else safe_name(str(source)), error))
    seen: Counter[str] = Counter()
    for one in opened:
        seen[one.name] += 1
        one.name += f" ({seen[one.name]})" if seen[one.name] > 1 else ""
    return opened
