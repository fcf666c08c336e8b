"""The layout of the Volleyball data set (Ibrahim et al., 2016), with its labels or any others."""

from functools import partial
from pathlib import Path

import numpy as np

from ...runtime.base.errors import GroupactError
from ...runtime.base.tables import read_rows
from ...runtime.frames.people import People
from .clips import Clip, Dataset, KeyFrame, Problems, Split, class_of, distinct_labels, label_key
from .numbered import corners, frame_positions, is_heading
from .volleyball_tracks import Tracks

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
FULL_HD_VIDEOS = {2, 37, 38, 39, 40, 41, 44, 45}
LAYOUT = "A line is `KEY.jpg activity`, then `x y width height action` for each person."


def annotation_files(root: Path) -> list[Path]:
    files = [*root.glob("*/annotations.txt"), *root.glob("videos/*/annotations.txt")]
    numbered = [path for path in files if path.parent.name.isdecimal()]
    return sorted(numbered, key=lambda path: int(path.parent.name))


def read_volleyball(root: Path) -> Dataset:
    problems, files = Problems(), annotation_files(root)
    tracks = Tracks(files[0].parent.parent)
    clips: list[Clip] = []
    for path in files:
        with problems.noting():
            clips += _read_annotations(path, tracks, problems)
    key_frames = [(clip, key_frame) for clip in clips for key_frame in clip.key_frames or ()]
    activities = distinct_labels(clip.activity for clip in clips)
    actions = distinct_labels(action for _, key_frame in key_frames for action in key_frame.actions)
    if {*map(label_key, activities)} & {*map(label_key, ACTIVITIES)}:
        activities, actions = ACTIVITIES, ACTIONS
        for clip, key_frame in key_frames:
            with problems.noting():
                class_of(clip.activity, activities, clip.place)
                for action in set(filter(None, key_frame.actions)) - set(actions):
                    class_of(action, actions, clip.place)
    present = tuple(clip for clip, key_frame in key_frames if key_frame.key >= 0)
    missing = tuple(clip for clip, key_frame in key_frames if key_frame.key < 0)
    return Dataset(root, "Volleyball", activities, actions, present, missing, tuple(problems))


def _read_annotations(path: Path, tracks: Tracks, problems: Problems) -> list[Clip]:
    video = int(path.parent.name)
    split: Split = "test" if video in TEST_VIDEOS else "train"
    split = "validation" if video in VALIDATION_VIDEOS else split
    size = (1920, 1080) if video in FULL_HD_VIDEOS else (1280, 720)
    clips: dict[str, Clip] = {}
    for line, fields in read_rows(path):
        place, key = f"{path}, line {line}", Path(fields[0]).stem
        if not clips and not key.isdecimal() and is_heading(fields):
            continue
        with problems.noting():
            people = [fields[start : start + 5] for start in range(2, len(fields), 5)]
            if not key.isdecimal() or not people or len(people[-1]) < 5:
                raise GroupactError(f"{place}: is not a whole line. {LAYOUT}")
            if key in clips:
                raise GroupactError(f"{place}: {fields[0]} is labelled twice. Remove one line.")
            boxes = corners([person[:4] for person in people], place, LAYOUT)
            folder = path.parent / key
            key_frame = KeyFrame(
                frame_positions(folder).get(int(key), -1),
                People(boxes, np.arange(len(boxes))),
                tuple(person[4] for person in people),
            )
            nearby = partial(tracks.around, folder, key_frame)
            clips[key] = Clip(
                folder, fields[1], split, str(video), place, (key_frame,), nearby=nearby, size=size
            )
    return list(clips.values())
