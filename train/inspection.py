"""What a data set holds, and all that is wrong with it."""

from collections import Counter
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from ..runtime.base.progress import track
from .data.clips import SPLITS, Dataset, Problems, label_key
from .data.key_frames import ONE_FRAME, Finder, frames_in_span, key_frames_of
from .samples import actors_of
from .sheets import TILES, contact_sheet


def class_counts(data: Dataset) -> dict[str, list[int]]:
    """Labelled clips in each split, with frames or without."""
    counts = Counter((label_key(c.activity), c.split) for c in (*data.clips, *data.missing))
    return {name: [counts[label_key(name), split] for split in SPLITS] for name in data.activities}


def labelled_boxes(data: Dataset) -> int:
    return sum(
        len(m.people) for clip in (*data.clips, *data.missing) for m in clip.key_frames or ()
    )


def examine(data: Dataset) -> Dataset:
    """Open every clip. Those that fail become problems."""
    problems, sound = Problems(data.problems), []
    for clip in track(data.clips, "Checking clips"):
        with problems.noting():
            clip.nearby()
            if clip.key_frames is None and not clip.boxes:
                clip.windows(frames_in_span(clip)[-1:], ONE_FRAME)[0].key.pixels  # noqa: B018
            for key_frame in key_frames_of(clip, 1, None) if clip.key_frames or clip.boxes else ():
                actors_of(clip, key_frame, clip.windows([key_frame.key], ONE_FRAME)[0], ONE_FRAME)
            sound.append(clip)
    return replace(data, clips=tuple(sound), problems=tuple(problems))


def draw_sample(data: Dataset, finder: Finder | None, path: Path) -> None:
    """A contact sheet with clips of each activity in turn."""
    by_class = [
        [c for c in data.clips if label_key(c.activity) == label_key(a)] for a in data.activities
    ]
    for clips in by_class:
        np.random.default_rng(0).shuffle(clips)
    tiles = []
    for clip in track([c for row in zip_longest(*by_class) for c in row if c][:TILES], "Sampling"):
        has_people = clip.key_frames or clip.boxes or finder
        key_frames = key_frames_of(clip, 1, finder) if has_people else ()
        tiles.append((replace(clip, key_frames=key_frames), clip.activity))
    contact_sheet(tiles, path)
