"""Footage in two parts that share no frame: one sets the ranges, and the other judges them."""

import copy
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from ..runtime.backends.host.inputs import HostInputs
from ..runtime.base.errors import GroupactError
from ..runtime.base.progress import track
from ..runtime.bundle.inputs import BranchName
from ..runtime.bundle.settings import ModelSpec
from ..runtime.frames.frame import Frame
from ..runtime.frames.people import NOBODY
from ..runtime.frames.windows import DECISIONS_PER_SECOND, Window
from ..runtime.people.actors import Slots
from ..runtime.people.subjects import takes_photos
from ..runtime.sources import expand_folder, open_recording
from ..train.data.clips import Clip, Dataset, KeyFrame, actors_in, label_key
from ..train.data.key_frames import Finder, frames_in_span, key_frames_of, spread_keys
from ..train.data.layouts import TABLE_SUFFIXES, read_dataset, table_in
from ..train.data.own import with_sidecars
from ..train.data.usable import usable
from .spool import Spool

Item = TypeVar("Item")
PARTS = 4  # one sets the ranges
STRETCH_SECONDS = 4.0  # a long video is read this much at a time
BLANK = 2.0  # grey levels; a picture with a smaller standard deviation shows nothing


class Example(NamedTuple):
    window: Window  # its key frame alone
    inputs: dict[BranchName, np.ndarray]
    slots: Slots
    label: int | None
    split: str
    key_frame: KeyFrame


class Footage:
    """It holds key frames and boxes. Pictures and flow wait on disk for the next pass."""

    def __init__(self, name: str, clips: Sequence[Clip], spec: ModelSpec) -> None:
        self.name, self._clips, self._spec, self._spool = name, clips, spec, Spool()
        self._slots: dict[KeyFrame, Slots] = {}

    def __len__(self) -> int:
        return sum(len(clip.key_frames or ()) for clip in self._clips)

    def only(self, key_frames: Collection[KeyFrame]) -> "Footage":
        part, wanted = copy.copy(self), set(key_frames)
        part._clips = [
            replace(clip, key_frames=tuple(one for one in clip.key_frames or () if one in wanted))
            for clip in self._clips
        ]
        return part

    def spread(self, count: int) -> "Footage":
        return self.only(_spread([one for c in self._clips for one in c.key_frames or ()], count))

    def __iter__(self) -> Iterator[Example]:
        """Blank pictures are left out, as every precision agrees on them."""
        spec = self._spec
        labels = {label_key(name): index for index, name in enumerate(spec.activities)}
        for clip in self._clips:
            label = labels.get(label_key(clip.activity))
            for key_frame, (pixels, *inputs) in self._arrays(clip):
                if not spec.sees_pictures or pixels[::4, ::4].std(axis=(0, 1)).max() >= BLANK:
                    key = Frame(key_frame.key, 0, pixels)
                    window = Window((key,), key, group=key_frame.group)
                    named = dict(zip(spec.branches, inputs, strict=True))
                    yield Example(
                        window, named, self._slots[key_frame], label, clip.split, key_frame
                    )

    def _arrays(self, clip: Clip) -> Iterator[tuple[KeyFrame, list[np.ndarray]]]:
        """Each key frame's picture, and then each branch's input."""
        settings, branches = self._spec.input, self._spec.branches
        new = [one for one in clip.key_frames or () if one not in self._spool]
        windows = dict(clip.windows_of(settings, new)) if new else {}
        inputs = HostInputs(settings, branches)
        for key_frame in clip.key_frames or ():
            if window := windows.get(key_frame):
                self._slots[key_frame] = actors_in(key_frame, window, settings).slots
                arrays = [window.key.pixels, *map(inputs.prepare(window).__getitem__, branches)]
                self._spool.keep(key_frame, arrays)
            yield key_frame, arrays if window else self._spool.read(key_frame)


def divided_clips(
    data: Sequence[Path], spec: ModelSpec, check_windows: int
) -> tuple[list[Clip], list[Clip]]:
    """For the ranges, and for the gate.

    There, validation clips come first, since a model is surer of those that it was trained on.
    """
    ranges, clips = _divided([clip for place in data for clip in _clips_in(place, spec)])
    unseen = [clip for clip in clips if clip.split == "validation"][:check_windows]
    trained = _spread([c for c in clips if c.split != "validation"], check_windows - len(unseen))
    return ranges, [*unseen, *trained]


def footage_of(
    data: Path, clips: Sequence[Clip], spec: ModelSpec, count: int, finder: Finder | None
) -> Footage:
    return Footage(str(data), _sample(clips, spec, count, finder), spec)


def divided_footage(
    data: Sequence[Path], spec: ModelSpec, windows: int, check_windows: int, finder: Finder | None
) -> tuple[Footage, Footage]:
    ranges, checks = divided_clips(data, spec, check_windows)
    return (
        footage_of(data[-1], ranges, spec, windows, finder),
        footage_of(data[-1], checks, spec, check_windows, finder),
    )


def footage_for_gate(data: Path, spec: ModelSpec, count: int, finder: Finder | None) -> Footage:
    return divided_footage([data], spec, 0, count, finder)[1]


def _clips_in(data: Path, spec: ModelSpec) -> tuple[Clip, ...]:
    paths = [data] if data.is_file() and data.suffix.lower() not in TABLE_SUFFIXES else []
    if data.is_dir() and not table_in(data) and not any(p.is_dir() for p in data.iterdir()):
        paths = expand_folder(data, as_clips=takes_photos(spec)).report(data).recordings
    if paths:
        clips = [with_sidecars(Clip(path, "", "train", str(path), str(path))) for path in paths]
        return usable(Dataset(data, "footage", (), (), tuple(clips))).clips
    found = read_dataset(data)
    found = replace(found, clips=_untested(found.clips), missing=_untested(found.missing))
    if not (found.clips or found.missing or found.problems):
        raise GroupactError(f"{data}: has only test clips. Calibrate on training clips or video.")
    return usable(found, frames=spec.sees_pictures).clips


def _untested(clips: Sequence[Clip]) -> tuple[Clip, ...]:
    return tuple(clip for clip in clips if clip.split != "test")


def _divided(clips: Sequence[Clip]) -> tuple[list[Clip], list[Clip]]:
    """By source where there are enough, and otherwise by time."""
    origins = sorted({clip.origin for clip in clips if clip.split == "train"})
    if len(origins) >= PARTS:
        chosen = set(origins[::PARTS])
        return [c for c in clips if c.origin in chosen], [
            c for c in clips if c.origin not in chosen
        ]
    # In order of activity, or labels that take turns could all fall on one side.
    clips = sorted(clips, key=lambda clip: label_key(clip.activity))
    pieces = [piece for clip in clips for piece in _stretches(clip, PARTS)]
    return pieces[::PARTS], [piece for n, piece in enumerate(pieces) if n % PARTS]


def _stretches(clip: Clip, least: int) -> list[Clip]:
    if clip.key_frames is not None:
        return [clip]
    frames, times = frames_in_span(clip), open_recording(clip.source).times
    count = max(least, math.ceil((times[frames[-1]] - times[frames[0]]) / STRETCH_SECONDS))
    pieces = np.array_split(frames, min(count, len(frames)))
    return [replace(clip, span=(times[piece[0]], times[piece[-1]])) for piece in pieces]


def _sample(
    clips: Sequence[Clip], spec: ModelSpec, count: int, finder: Finder | None
) -> list[Clip]:
    """Up to `count` key frames, spread evenly, and no closer than decisions are."""
    chosen = _spread(
        [piece for clip in _spread(clips, count) for piece in _stretches(clip, 1)], count
    )
    shares = np.diff(np.linspace(0, count, len(chosen) + 1).round().astype(int)).tolist()
    sampled = []
    for clip, share in track(list(zip(chosen, shares, strict=True)), "Finding people"):
        if clip.key_frames is None:
            seconds = clip.span[1] - clip.span[0]
            share = min(share, max(round(seconds * DECISIONS_PER_SECOND), 1))
        has_people = finder or clip.boxes or clip.key_frames is not None or spec.input.scene
        key_frames = key_frames_of(clip, share, finder, spec) if has_people else ()
        if not key_frames:  # a backbone's ranges need no boxes
            key_frames = tuple(
                KeyFrame(key, NOBODY) for key in spread_keys(frames_in_span(clip), share)
            )
        sampled.append(replace(clip, key_frames=key_frames))
    return sampled


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    positions = np.linspace(0, len(items) - 1, min(count, len(items))).round()
    return [items[int(position)] for position in positions]
