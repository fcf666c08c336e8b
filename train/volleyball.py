"""The layout of the Volleyball data set (Ibrahim et al., 2016), with its labels or any others."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..runtime.errors import GroupactError
from ..runtime.people.actors import People
from ..runtime.sources.images import list_images
from ..runtime.text import parse_number, read_rows
from .clips import Clip, Dataset, Split, label_key

log = logging.getLogger(__name__)

ACTIVITIES = (
    "r_set",
    "r_spike",
    "r-pass",
    "r_winpoint",
    "l_set",
    "l-spike",
    "l-pass",
    "l_winpoint",
)
ACTIONS = (
    "blocking", "digging", "falling", "jumping", "moving", "setting", "spiking", "standing",
    "waiting",
)  # fmt: skip
TEST_VIDEOS = {4, 5, 9, 11, 14, 20, 21, 25, 29, 34, 35, 37, 43, 44, 45, 47}
VALIDATION_VIDEOS = {0, 2, 8, 12, 17, 19, 24, 26, 27, 28, 30, 33, 46, 49, 51}
LAYOUT = "A line is `KEY.jpg activity`, then `x y width height action` for each person."


def annotation_files(root: Path) -> list[Path]:
    files = [*root.glob("*/annotations.txt"), *root.glob("videos/*/annotations.txt")]
    numbered = [path for path in files if path.parent.name.isdecimal()]
    return sorted(numbered, key=lambda path: int(path.parent.name))


def read_volleyball(root: Path) -> Dataset:
    clips = [clip for path in annotation_files(root) for clip in _read_annotations(path)]
    if not clips:
        raise GroupactError(
            f"{root}: holds no NUMBER/annotations.txt with clips in it. See docs/training.md."
        )
    is_volleyball = any(label_key(c.activity) in map(label_key, ACTIVITIES) for c in clips)
    activities = _spellings([(c.activity, c) for c in clips], ACTIVITIES if is_volleyball else ())
    actions = _spellings(
        [(a, c) for c in clips for a in c.actions], ACTIONS if is_volleyball else ()
    )
    clips = [
        replace(
            clip,
            activity=activities[label_key(clip.activity)],
            actions=tuple(actions[label_key(action)] for action in clip.actions),
        )
        for clip in clips
    ]
    present = tuple(clip for clip in clips if clip.key >= 0)
    missing = tuple(clip for clip in clips if clip.key < 0)
    if not present:
        raise GroupactError(
            f"{missing[0].source}: is missing, like every clip's frames. Unpack them."
        )
    if missing:
        log.warning(
            "%d of %d clips lack frames and are left out; the first is %s.",
            len(missing),
            len(clips),
            missing[0].source,
        )
    return Dataset(root, tuple(activities.values()), tuple(actions.values()), present, missing)


def _spellings(uses: list[tuple[str, Clip]], known: tuple[str, ...]) -> dict[str, str]:
    """Each label's one spelling: Volleyball's if there are `known` ones, or else the first seen."""
    spellings = {label_key(label): label for label in known}
    for label, clip in uses:
        if known and label_key(label) not in spellings:
            raise GroupactError(f"{clip.place}: {label!r} is not one of {', '.join(known)}.")
        spellings.setdefault(label_key(label), label)
    return spellings if known else dict(sorted(spellings.items()))


def _read_annotations(path: Path) -> list[Clip]:
    video = int(path.parent.name)
    split: Split = "test" if video in TEST_VIDEOS else "train"
    split = "validation" if video in VALIDATION_VIDEOS else split
    clips: dict[str, Clip] = {}
    for line, fields in read_rows(path):
        place, key = f"{path}, line {line}", Path(fields[0]).stem
        if (
            not clips
            and not key.isdecimal()
            and sum(parse_number(f) is not None for f in fields) < 4
        ):
            continue  # a title or a header
        people = [fields[start : start + 5] for start in range(2, len(fields), 5)]
        if not key.isdecimal() or not people or len(people[-1]) < 5:
            raise GroupactError(f"{place}: is not a whole line. {LAYOUT}")
        boxes = np.array([[parse_number(v) for v in person[:4]] for person in people], float)
        if np.isnan(boxes).any() or (boxes[:, 2:] < 0).any():
            raise GroupactError(
                f"{place}: a box is not four numbers with a positive size. {LAYOUT}"
            )
        if key in clips:
            raise GroupactError(f"{place}: {fields[0]} is labelled twice. Remove one line.")
        boxes[:, 2:] += boxes[:, :2]
        folder = path.parent / key
        actions = tuple(person[4] for person in people)
        actors = People(boxes, np.arange(len(boxes)))
        clips[key] = Clip(folder, _key_index(folder), fields[1], actors, actions, split, place)
    return list(clips.values())


def _key_index(folder: Path) -> int:
    """Where the key frame is among the folder's images; -1 if it is missing or they have a hole."""
    images = list_images(folder) if folder.is_dir() else []
    numbers = [int(image.stem) if image.stem.isdecimal() else -2 for image in images]
    if int(folder.name) not in numbers or numbers != list(range(numbers[0], numbers[-1] + 1)):
        return -1
    return numbers.index(int(folder.name))
