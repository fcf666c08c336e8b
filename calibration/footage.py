"""The windows on which a bundle is calibrated."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..runtime.errors import GroupactError
from ..runtime.settings import InputSettings
from ..runtime.sources.images import list_images
from ..runtime.sources.video import SUFFIXES
from ..runtime.windows import Window
from ..train.data.clips import Clip
from ..train.data.layouts import TABLE_SUFFIXES, read_dataset, table_in
from ..train.data.moments import frames_in_span, spread_keys

Item = TypeVar("Item")


def sample_windows(data: Path, settings: InputSettings, count: int) -> Iterator[Window]:
    """Up to `count` windows, spread evenly over a data set, a video, or a folder of videos."""
    clips = _spread(_clips_in(data), count)
    for clip in clips:
        keys = [moment.key for moment in clip.moments or ()] or spread_keys(
            frames_in_span(clip), count // len(clips)
        )
        for key in keys:  # one at a time, so that a long video's frames are never held together
            yield from clip.windows([key], settings)


def _clips_in(data: Path) -> list[Clip]:
    is_video = data.is_file() and data.suffix.lower() not in TABLE_SUFFIXES
    paths = [data] if is_video else []
    if data.is_dir() and not table_in(data) and not any(p.is_dir() for p in data.iterdir()):
        paths = [p for p in sorted(data.iterdir()) if p.suffix.lower() in SUFFIXES] or (
            [data] if list_images(data) else []
        )
    if paths:
        return [Clip(path, "", "train", str(path), str(path)) for path in paths]
    clips = read_dataset(data).checked().split("train", "validation")  # test clips stay unseen
    if not clips:
        raise GroupactError(f"{data}: has only test clips. Calibrate on training clips or video.")
    return clips


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    positions = np.linspace(0, len(items) - 1, min(count, len(items))).round()
    return [items[int(position)] for position in positions]
