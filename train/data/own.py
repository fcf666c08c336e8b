"""A user's own clips: a folder for each activity, or a table that lists them."""

import math
import os
import re
from dataclasses import replace
from pathlib import Path

from ...runtime.base.errors import GroupactError
from ...runtime.base.tables import parse_number, read_table
from ...runtime.people.group_table import BOX_COLUMNS, box_of
from ...runtime.sources.folders import CLUTTER, expand_folder
from ...runtime.sources.images import is_picture
from .clips import Clip, Dataset, Problems, Split, distinct_labels, label_key
from .splits import Entry, assign_splits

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


def read_listed(table: Path) -> Dataset:
    problems, entries = Problems(), []
    for line, row in read_table(table, COLUMNS, required=("clip", "activity")):
        with problems.noting():
            entries.append(_listed_clip(table.parent, row, f"{table}, line {line}"))
    return _assemble(table.parent, "table of clips", entries, problems)


def read_folders(root: Path) -> Dataset:
    left_out: dict[Path, str] = {}
    parts = _subfolders(root, left_out)
    is_split = bool(parts) and all(part.name.lower() in SPLIT_NAMES for part in parts)
    entries: list[Entry] = []
    for top in parts if is_split else [root]:
        split = SPLIT_NAMES[top.name.lower()] if is_split else None
        for folder in _subfolders(top, left_out):
            listing = expand_folder(folder, as_clips=True)
            left_out |= listing.left_out
            for path in listing.recordings:
                origin = path.relative_to(root).as_posix()
                entries.append(Entry(Clip(path, folder.name, "train", origin, str(path)), split))
    found = _assemble(root, "folder for each activity", entries, Problems())
    return replace(found, left_out=tuple(f"{p}: {why}." for p, why in sorted(left_out.items())))


def _subfolders(folder: Path, left_out: dict[Path, str]) -> list[Path]:
    """All else that the folder holds is noted in `left_out`."""
    paths = [p for p in sorted(folder.iterdir()) if not p.name.lower().startswith(("._", *CLUTTER))]
    left_out |= {path: "in no activity's folder" for path in paths if not path.is_dir()}
    left_out |= {path: "hidden" for path in paths if path.name.startswith((".", "__"))}
    return [path for path in paths if path not in left_out]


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
    return Entry(clip, SPLIT_NAMES.get(row["split"].lower()), bool(label_key(row["source"])))


def _seconds(text: str, default: float, place: str) -> float:
    if not text:
        return default
    parts = [parse_number(part) for part in re.sub(r"\s*s$", "", text).split(":")]
    if len(parts) > 3 or any(part is None or part < 0 for part in parts):
        raise GroupactError(
            f"{place}: {text!r} is not a time. Write seconds as 1283.5, or 21:23.5."
        )
    return sum((part or 0) * 60**power for power, part in enumerate(reversed(parts)))


def _assemble(root: Path, layout: str, entries: list[Entry], problems: Problems) -> Dataset:
    placed, split_by = assign_splits(entries, problems)
    clips = []
    for clip in placed:
        with problems.noting():
            clips.append(with_sidecars(clip))
    present = tuple(clip for clip in clips if clip.source.exists())
    missing = tuple(clip for clip in clips if not clip.source.exists())
    activities = distinct_labels(clip.activity for clip in clips)
    actions = distinct_labels(action for clip in clips for action in clip.actions.values())
    return Dataset(
        root, layout, activities, actions, present, missing, tuple(problems), split_by=split_by
    )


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
