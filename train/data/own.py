"""A user's own clips: a folder for each activity, or a table that lists them."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...runtime.base.cache import digest
from ...runtime.base.errors import GroupactError
from ...runtime.base.tables import parse_number, read_table
from ...runtime.people.group_table import BOX_COLUMNS, box_of
from ...runtime.sources.images import is_picture, list_images
from ...runtime.sources.video import SUFFIXES as VIDEO_SUFFIXES
from .clips import Clip, Dataset, Problems, Split, distinct_labels, label_key

COLUMNS = {
    "clip": ("clip", "file", "filename", "path", "video", "image", "photo", "picture"),
    "activity": ("activity", "label", "class"),
    "start": ("start", "starttime", "starts"),
    "end": ("end", "endtime", "ends"),
    "source": ("source",),
    "split": ("split",),
    "boxes": ("boxes",),
} | BOX_COLUMNS
SPLIT_NAMES: dict[str, Split] = {
    "train": "train", "training": "train", "val": "validation", "valid": "validation",
    "validation": "validation", "test": "test", "testing": "test",
}  # fmt: skip
HELD_OUT_PERCENT = 15  # of the sources for testing, and as many again for validation
GROUPS_HELD_OUT_PERCENT = 20  # as in the mask-guided paper
Entry = tuple[Clip, Split | None]  # with the split that the user chose


def read_listed(table: Path) -> Dataset:
    problems, entries = Problems(), []
    for line, row in read_table(table, COLUMNS, required=("clip", "activity")):
        with problems.noting():
            entries.append(_listed_clip(table.parent, row, f"{table}, line {line}"))
    return _assemble(table.parent, "table of clips", entries, problems)


def read_folders(root: Path) -> Dataset:
    parts = _subfolders(root)
    is_split = bool(parts) and all(part.name.lower() in SPLIT_NAMES for part in parts)
    entries: list[Entry] = []
    for top in parts if is_split else [root]:
        split = SPLIT_NAMES[top.name.lower()] if is_split else None
        for folder in _subfolders(top):
            for path in recordings_in(folder):
                origin = path.relative_to(root).as_posix()
                entries.append((Clip(path, folder.name, "train", origin, str(path)), split))
    return _assemble(root, "folder for each activity", entries, Problems())


def recordings_in(folder: Path) -> Iterator[Path]:
    """Videos and single images, and subfolders of frames as one clip each."""
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        if path.is_dir():
            has_videos = any(one.suffix.lower() in VIDEO_SUFFIXES for one in path.iterdir())
            yield from [path] if list_images(path) and not has_videos else recordings_in(path)
        elif path.suffix.lower() in VIDEO_SUFFIXES or is_picture(path):
            yield path


def _subfolders(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.is_dir() and not p.name.startswith((".", "__")))


def _listed_clip(root: Path, row: dict[str, str], place: str) -> Entry:
    if not row["clip"] or not row["activity"]:
        raise GroupactError(f"{place}: needs both a clip and an activity.")
    span = (_seconds(row["start"], 0, place), _seconds(row["end"], math.inf, place))
    if span[0] >= span[1]:
        raise GroupactError(f"{place}: ends at or before its start.")
    if row["split"] and row["split"].lower() not in SPLIT_NAMES:
        raise GroupactError(
            f"{place}: the split {row['split']!r} is not train, validation or test."
        )
    name = os.path.normpath(row["clip"].replace("\\", "/"))
    boxes = root / row["boxes"].replace("\\", "/") if row["boxes"] else None
    origin = label_key(row["source"]) or name
    group = box_of(row, place) if is_picture(Path(name)) else None
    clip = Clip(
        root / name, row["activity"], "train", origin, place, span=span, boxes=boxes, group=group
    )
    return clip, SPLIT_NAMES.get(row["split"].lower())


def _seconds(text: str, default: float, place: str) -> float:
    if not text:
        return default
    parts = [parse_number(part) for part in re.sub(r"\s*s$", "", text).split(":")]
    if len(parts) > 3 or any(part is None or part < 0 for part in parts):
        raise GroupactError(f"{place}: {text!r} is not a time. Write seconds as 83.5, or 1:23.5.")
    return sum((part or 0) * 60**power for power, part in enumerate(reversed(parts)))


def _assemble(root: Path, layout: str, entries: list[Entry], problems: Problems) -> Dataset:
    splits = _assign_splits(entries, problems)
    clips = []
    for clip, _ in entries:
        with problems.noting():
            clips.append(with_sidecars(replace(clip, split=splits[clip.origin])))
    present = tuple(clip for clip in clips if clip.source.exists())
    missing = tuple(clip for clip in clips if not clip.source.exists())
    activities = distinct_labels(clip.activity for clip in clips)
    actions = distinct_labels(action for clip in clips for action in clip.actions.values())
    return Dataset(root, layout, activities, actions, present, missing, tuple(problems))


def _assign_splits(entries: list[Entry], problems: Problems) -> dict[str, Split]:
    """A source's split follows from its name alone, so adding clips moves none into the test."""
    splits: dict[str, Split] = {}
    for clip, chosen in entries:
        if chosen and splits.setdefault(clip.origin, chosen) != chosen:
            problems.append(
                f"{clip.place}: is in {chosen}, but {clip.origin} has clips in "
                f"{splits[clip.origin]}. Put all clips of one source in one split."
            )
    if splits:
        return {clip.origin: splits.get(clip.origin, "train") for clip, _ in entries}
    percent = GROUPS_HELD_OUT_PERCENT if all(c.group for c, _ in entries) else HELD_OUT_PERCENT
    for clip, _ in entries:
        share = int(digest(repr(clip.origin)), 16) % 100 // percent
        splits[clip.origin] = "test" if share == 0 else "validation" if share == 1 else "train"
    taught = {label_key(clip.activity) for clip, _ in entries if splits[clip.origin] == "train"}
    for clip, _ in entries:
        if label_key(clip.activity) not in taught:  # a class must be trained on before it is tested
            taught.add(label_key(clip.activity))
            splits[clip.origin] = "train"
    return splits


def with_sidecars(clip: Clip) -> Clip:
    """Boxes in CLIP.txt, and each id's action in CLIP.actions.csv."""
    stem = clip.source.name if clip.source.is_dir() else clip.source.stem
    beside = clip.source.with_name(f"{stem}.txt")
    boxes = clip.boxes or (beside if beside.is_file() else None)
    table, actions = clip.source.with_name(f"{stem}.actions.csv"), {}
    if table.is_file():
        if not boxes:
            raise GroupactError(
                f"{table}: gives actions by id, so {beside.name} must give the boxes."
            )
        for line, row in read_table(
            table, {"id": ("id",), "action": ("action",)}, ("id", "action")
        ):
            if (person := parse_number(row["id"])) is None or not row["action"]:
                raise GroupactError(f"{table}, line {line}: needs an id and an action.")
            actions[int(person)] = row["action"]
    return replace(clip, boxes=boxes, actions=actions)
