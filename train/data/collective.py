"""The Collective Activity data set (Choi et al., 2009)."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from ...runtime.base.errors import GroupactError
from ...runtime.base.tables import parse_number, read_rows
from ...runtime.frames.people import People
from .clips import Clip, Dataset, KeyFrame, Problems
from .numbered import corners, frame_positions, is_heading

ACTIONS = ("NA", "crossing", "waiting", "queueing", "walking", "talking")  # classes 1 to 6
TEST_SEQUENCES = {5, 6, 7, 8, 9, 10, 11, 15, 16, 25, 28, 29}
WIDE_SEQUENCES = {15, 20, 21, 22, 23, 24}
KEY_EVERY = 10
LAYOUT = "A line is `frame x y width height class pose`, with a class from 1 to 6."


def annotation_files(root: Path) -> list[Path]:
    return sorted(
        path for path in root.glob("seq*/annotations.txt") if path.parent.name[3:].isdecimal()
    )


def read_collective(root: Path) -> Dataset:
    problems = Problems()
    clips: list[Clip] = []
    for path in annotation_files(root):
        with problems.noting():
            clips += _read_sequence(path, problems)
    present = tuple(clip for clip in clips if clip.key_frames and clip.key_frames[0].key >= 0)
    missing = tuple(clip for clip in clips if clip.key_frames and clip.key_frames[0].key < 0)
    merged = ("crossing", "walking")
    return Dataset(
        root, "Collective Activity", ACTIONS[1:], ACTIONS, present, missing, tuple(problems), merged
    )


def _read_sequence(path: Path, problems: Problems) -> list[Clip]:
    people: dict[int, list[tuple[np.ndarray, str, str]]] = defaultdict(list)
    for line, fields in read_rows(path):
        if not people and parse_number(fields[0]) is None and is_heading(fields):
            continue
        with problems.noting():
            place, numbers = f"{path}, line {line}", [parse_number(field) or 0 for field in fields]
            if len(fields) < 6 or numbers[0] < 1 or numbers[0] % 1 or numbers[5] not in range(1, 7):
                raise GroupactError(f"{place}: is not a whole line. {LAYOUT}")
            box = corners([fields[1:5]], place, LAYOUT)[0]
            people[int(numbers[0])].append((box, ACTIONS[int(numbers[5]) - 1], place))
    folder, positions = path.parent, frame_positions(path.parent)
    key_frames = {}
    for number, rows in people.items():
        boxes, actions, _ = zip(*rows, strict=True)
        key_frames[number] = KeyFrame(
            positions.get(number, -1), People(np.array(boxes), np.arange(len(rows))), actions
        )
    clips, sequence = [], int(folder.name[3:])
    for number, key_frame in sorted(key_frames.items()):
        votes = Counter(action for action in key_frame.actions if action != "NA")
        if number % KEY_EVERY == 1 and votes:
            near = range(number - KEY_EVERY + 1, number + KEY_EVERY)
            nearby = [
                key_frames[n] for n in near if n != number and n in key_frames and n in positions
            ]
            clips.append(
                Clip(
                    folder,
                    max(ACTIONS, key=votes.__getitem__),
                    "test" if sequence in TEST_SEQUENCES else "train",
                    folder.name,
                    people[number][0][2],
                    (key_frame,),
                    nearby=nearby.copy,
                    size=(800, 450) if sequence in WIDE_SEQUENCES else (720, 480),
                )
            )
    return clips
