"""Where frames come from."""

from pathlib import Path

from ..errors import GroupactError
from .frame import Frame, Source
from .images import DEFAULT_FRAME_RATE, ImageFolder
from .video import VideoFile

__all__ = ["DEFAULT_FRAME_RATE", "Frame", "Source", "open_source"]


def open_source(source: str | Path, frame_rate: float = DEFAULT_FRAME_RATE) -> Source:
    """A video file, or a folder of images that were taken at `frame_rate`."""
    path = Path(source)
    if path.is_dir():
        return ImageFolder(path, frame_rate)
    if not path.is_file():
        raise GroupactError(
            f"{source}: no such file or folder. Give a video or a folder of images."
        )
    return VideoFile(path)
