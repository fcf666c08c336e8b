"""The clips that a command will work on. Those that it cannot read are named first."""

import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from ...runtime.base.errors import GroupactError
from ...runtime.base.progress import track
from ...runtime.people.matching import boxes_for
from ...runtime.sources import open_recording
from .clips import SPLITS, Clip, Dataset
from .key_frames import frames_in_span

log = logging.getLogger(__name__)

NAMED = 20  # files; `groupact inspect` names them all


def usable(data: Dataset, split: str = "all", *, frames: bool = True) -> Dataset:
    """One split's clips. Faulty labels are refused, and a file that does not open is passed over.

    A model that needs no `frames` also gets the labelled boxes that have none.
    """
    data, faults, by_file = _only(data, split).checked(frames), {}, defaultdict(list)
    for clip in filter(has_frames, data.clips):
        by_file[clip.source].append(clip)
    for source, labelled in track(list(by_file.items()), "Opening clips"):
        try:
            _open(source)
        except GroupactError as error:
            faults[source] = str(error)
            continue
        _check_labels(source, labelled)
    clips = tuple(clip for clip in data.clips if clip.source not in faults)
    if not clips:
        raise GroupactError(next(iter(faults.values())))
    if left_out := (*faults.values(), *data.left_out):
        rest = len(left_out) - NAMED
        lines = [*left_out[:NAMED], *[f"`groupact inspect` names {rest} more."] * (rest > 0)]
        log.warning("Files left out: %d\n  %s", len(left_out), "\n  ".join(lines))
    return replace(data, clips=clips, left_out=left_out)


def has_frames(clip: Clip) -> bool:
    return all(key_frame.key >= 0 for key_frame in clip.key_frames or ())


def _only(data: Dataset, split: str) -> Dataset:
    if split == "all" or data.problems:
        return data
    if split not in SPLITS:
        raise GroupactError(f"{split}: no such split. Choose from {', '.join(SPLITS)} and all.")
    missing = tuple(clip for clip in data.missing if clip.split == split)
    if not data.split(split) and not missing:
        raise GroupactError(f"{data.root}: has no {split} clips. Choose another --split.")
    return replace(data, clips=tuple(data.split(split)), missing=missing)


def _check_labels(source: Path, clips: list[Clip]) -> None:
    """Refuse a label beyond the video's end, and a boxes file that is faulty or another video's."""
    if (latest := max(clips, key=lambda clip: clip.span[0])).span[0]:
        frames_in_span(latest)
    for boxes in dict.fromkeys(clip.boxes for clip in clips if clip.boxes and not clip.group):
        boxes_for(open_recording(source), boxes)


def _open(source: Path) -> None:
    """The end is what a copy that was cut short lacks."""
    recording = open_recording(source)
    for frame in recording.frames_from(recording.times[-1]):
        frame.pixels  # noqa: B018
