"""Sharing a user's clips between training, validation and testing, with no scene on two sides."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from ...runtime.base.cache import digest
from .clips import Clip, Problems, Split, label_key
from .scenes import scene_numbers

log = logging.getLogger(__name__)

HELD_OUT_PERCENT = 15  # of the sources for testing, and as many again for validation
GROUPS_HELD_OUT_PERCENT = 20  # as in the mask-guided paper
LARGEST_HELD_OUT = 1 / 3  # of the clips; training cannot spare a larger scene


class Entry(NamedTuple):
    clip: Clip  # without a named source, its origin is its path
    split: Split | None = None  # the user's choice
    has_source: bool = False


def assign_splits(
    entries: Sequence[Entry], problems: Problems
) -> tuple[list[Clip], Literal["labels", "source", "scene", "clip"]]:
    """The clips with their splits and origins, and what decided the splits."""
    scenes = _scenes(entries)
    clips = [replace(e.clip, origin=scenes.get(e.clip.origin, e.clip.origin)) for e in entries]
    if named := _named_splits(entries, problems):
        return _as_named(entries, clips, named), "labels"
    joined = {scene for origin, scene in scenes.items() if origin != scene}
    if joined and len({clip.origin for clip in clips}) == 1:  # there is no other scene to test on
        return _drawn([entry.clip for entry in entries], ()), "clip"
    return _drawn(clips, joined), "scene" if scenes else "source"


def _scenes(entries: Sequence[Entry]) -> dict[str, str]:
    """For each file with no named source, the first file that shows its scene."""
    files = {e.clip.origin: e.clip.source for e in entries if not e.has_source}
    origins = sorted(files, key=lambda origin: (files[origin].name, origin))
    numbers = scene_numbers([files[origin] for origin in origins])
    return {origin: origins[number] for origin, number in zip(origins, numbers, strict=True)}


def _named_splits(entries: Sequence[Entry], problems: Problems) -> dict[str, Split]:
    splits: dict[str, Split] = {}
    for clip, chosen, _ in entries:
        if chosen and splits.setdefault(clip.origin, chosen) != chosen:
            problems.append(
                f"{clip.place}: is in {chosen}, but {clip.origin} has clips in "
                f"{splits[clip.origin]}. Put all clips of one source in one split."
            )
    return splits


def _as_named(entries: Sequence[Entry], clips: list[Clip], named: dict[str, Split]) -> list[Clip]:
    """The user's choice stands. A clip with none follows its scene, or else trains."""
    pairs = [(named.get(e.clip.origin), clip) for e, clip in zip(entries, clips, strict=True)]
    of_scene = {clip.origin: split for split, clip in pairs if split}
    clips = [replace(c, split=split or of_scene.get(c.origin, "train")) for split, c in pairs]
    trained = {clip.origin for clip in clips if clip.split == "train"}
    if seen := [clip for clip in clips if clip.split == "test" and clip.origin in trained]:
        log.warning(
            "%d test clips show a scene that is trained on, which flatters; the first is %s.",
            len(seen),
            seen[0].place,
        )
    return clips


def _drawn(clips: list[Clip], joined: Collection[str]) -> list[Clip]:
    """A source's split follows from its name, so adding clips moves none into the test.

    `joined` are the scenes of several files. They may be too few or too large to leave to chance.
    """
    percent = GROUPS_HELD_OUT_PERCENT if all(clip.group for clip in clips) else HELD_OUT_PERCENT
    sizes = Counter(clip.origin for clip in clips)
    splits: dict[str, Split] = {}
    for origin, size in sizes.items():
        share = int(digest(repr(origin)), 16) % 100 // percent
        splits[origin] = "test" if share == 0 else "validation" if share == 1 else "train"
        if origin in joined and size > LARGEST_HELD_OUT * len(clips):
            splits[origin] = "train"

    def taught(without: str | None = None) -> set[str]:
        trained = (c for c in clips if splits[c.origin] == "train" and c.origin != without)
        return {label_key(clip.activity) for clip in trained}

    known = taught()
    for clip in clips:
        if label_key(clip.activity) not in known:  # a class must be trained on before it is tested
            known.add(label_key(clip.activity))
            splits[clip.origin] = "train"
    if joined and "test" not in splits.values():
        smallest_first = sorted(sizes, key=lambda origin: (sizes[origin], origin))
        if spare := next((origin for origin in smallest_first if taught(origin) == known), None):
            splits[spare] = "test"
    return [replace(clip, split=splits[clip.origin]) for clip in clips]
