"""The windows on which a bundle is calibrated."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..runtime.errors import GroupactError
from ..runtime.settings import InputSettings
from ..runtime.sources import open_source
from ..runtime.sources.images import list_images
from ..runtime.windows import Window, Windower, default_hop
from ..train.volleyball import annotation_files, read_volleyball

Item = TypeVar("Item")
VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".ts", ".webm"}


def sample_windows(data: Path, settings: InputSettings, count: int) -> Iterator[Window]:
    """Up to `count` windows, spread evenly over a data set, a video, or a folder of videos."""
    if annotation_files(data):
        clips = read_volleyball(data).split("train", "validation")  # test clips stay unseen
        if not clips:
            raise GroupactError(
                f"{data}: has only test clips. Calibrate on training clips or video."
            )
        yield from (clip.window(settings) for clip in _spread(clips, count))
        return
    videos = sorted(path for path in data.rglob("*") if path.suffix.lower() in VIDEO_SUFFIXES)
    paths = _spread(videos, count) if videos and not list_images(data) else [data]
    for path in paths:
        source = open_source(path)
        length = source.length or sum(1 for _ in source.frames())
        ticks = length * settings.frame_rate / source.frame_rate
        hop = max(int(np.ceil(ticks / (count // len(paths)))), default_hop(settings))
        start = min(hop, ticks) / 2 / settings.frame_rate - 0.5 / source.frame_rate
        yield from Windower(settings, hop, start).cut(source.frames())


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    positions = np.linspace(0, len(items) - 1, min(count, len(items))).round()
    return [items[int(position)] for position in positions]
