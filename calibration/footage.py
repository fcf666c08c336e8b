"""Footage in two parts that share no frame: one sets the ranges, and the other judges them."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from ..runtime.base.errors import GroupactError
from ..runtime.base.progress import track
from ..runtime.bundle.settings import ModelSpec
from ..runtime.frames.people import NOBODY
from ..runtime.frames.windows import DECISIONS_PER_SECOND, Window
from ..runtime.people.actors import Slots
from ..runtime.sources import open_recording
from ..runtime.sources.images import list_images
from ..train.data.clips import Clip, KeyFrame, actors_in, label_key
from ..train.data.key_frames import Finder, frames_in_span, key_frames_of, spread_keys
from ..train.data.layouts import TABLE_SUFFIXES, read_dataset, table_in
from ..train.data.own import recordings_in, with_sidecars

Item = TypeVar("Item")
PARTS = 4  # one sets the ranges
STRETCH_SECONDS = 4.0  # a long video is read this much at a time
BLANK = 2.0  # grey levels; a picture with a smaller standard deviation shows nothing


class Example(NamedTuple):
    window: Window
    slots: Slots
    label: int | None
    key_frame: KeyFrame


class Footage:
    """It holds key frames and boxes. Pictures are decoded again on each pass."""

    def __init__(self, clips: Sequence[Clip], spec: ModelSpec) -> None:
        self._clips, self._spec = clips, spec

    def __len__(self) -> int:
        return sum(len(clip.key_frames or ()) for clip in self._clips)

    def only(self, key_frames: Collection[KeyFrame]) -> "Footage":
        clips = [
            replace(c, key_frames=tuple(m for m in c.key_frames or () if m in key_frames))
            for c in self._clips
        ]
        return Footage(clips, self._spec)

    def __iter__(self) -> Iterator[Example]:
        """Blank pictures are left out, as every precision agrees on them."""
        labels = {label_key(name): index for index, name in enumerate(self._spec.activities)}
        for clip in self._clips:
            for key_frame, window in clip.windows_of(self._spec.input):
                if window.key.pixels[::4, ::4].std(axis=(0, 1)).max() >= BLANK:
                    slots = actors_in(key_frame, window, self._spec.input).slots
                    yield Example(window, slots, labels.get(label_key(clip.activity)), key_frame)


def footage_for_ranges(data: Path, spec: ModelSpec, count: int, finder: Finder | None) -> Footage:
    return _sample(_divided(_clips_in(data, spec))[0], spec, count, finder)


def footage_for_gate(data: Path, spec: ModelSpec, count: int, finder: Finder | None) -> Footage:
    """Validation clips come first, since a model is surer of those that it was trained on."""
    clips = _divided(_clips_in(data, spec))[1]
    unseen = [clip for clip in clips if clip.split == "validation"][:count]
    trained = _spread([clip for clip in clips if clip.split != "validation"], count - len(unseen))
    return _sample([*unseen, *trained], spec, count, finder)


def _clips_in(data: Path, spec: ModelSpec) -> list[Clip]:
    paths = [data] if data.is_file() and data.suffix.lower() not in TABLE_SUFFIXES else []
    if data.is_dir() and not table_in(data) and not any(p.is_dir() for p in data.iterdir()):
        paths = list(recordings_in(data))
        if not spec.groups and (images := set(list_images(data))):
            paths = [path for path in paths if path not in images] or [data]
    if paths:
        return [with_sidecars(Clip(path, "", "train", str(path), str(path))) for path in paths]
    clips = read_dataset(data).checked().split("train", "validation")  # test clips stay unseen
    if not clips:
        raise GroupactError(f"{data}: has only test clips. Calibrate on training clips or video.")
    return clips


def _divided(clips: Sequence[Clip]) -> tuple[list[Clip], list[Clip]]:
    """By source where there are enough, and otherwise by time."""
    origins = sorted({clip.origin for clip in clips if clip.split == "train"})
    if len(origins) >= PARTS:
        chosen = set(origins[::PARTS])
        return [c for c in clips if c.origin in chosen], [
            c for c in clips if c.origin not in chosen
        ]
    pieces = [piece for clip in clips for piece in _stretches(clip, PARTS)]
    return pieces[::PARTS], [piece for n, piece in enumerate(pieces) if n % PARTS]


def _stretches(clip: Clip, least: int) -> list[Clip]:
    if clip.key_frames is not None:
        return [clip]
    frames, times = frames_in_span(clip), open_recording(clip.source).times
    count = max(least, math.ceil((times[frames[-1]] - times[frames[0]]) / STRETCH_SECONDS))
    pieces = np.array_split(frames, min(count, len(frames)))
    return [replace(clip, span=(times[piece[0]], times[piece[-1]])) for piece in pieces]


def _sample(clips: Sequence[Clip], spec: ModelSpec, count: int, finder: Finder | None) -> Footage:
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
        has_people = finder or clip.boxes or clip.key_frames is not None
        key_frames = key_frames_of(clip, share, finder) if has_people else ()
        if not key_frames:  # a backbone's ranges need no boxes
            key_frames = tuple(
                KeyFrame(key, NOBODY) for key in spread_keys(frames_in_span(clip), share)
            )
        sampled.append(replace(clip, key_frames=key_frames))
    return Footage(sampled, spec)


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    positions = np.linspace(0, len(items) - 1, min(count, len(items))).round()
    return [items[int(position)] for position in positions]
