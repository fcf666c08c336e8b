"""The recall and precision of a bundle's detector, as `run` uses it, on public labels.

python benchmarks/detection.py BUNDLE DATA

DATA holds mot/, pedestrians/ and volleyball/rallies/.
"""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer
from PIL import Image
from scipy.optimize import linear_sum_assignment

from groupact.cli.tables import percent, print_table
from groupact.runtime import Recognizer
from groupact.runtime.bundle.settings import InputSettings
from groupact.runtime.frames.frame import Frame
from groupact.runtime.frames.people import People
from groupact.runtime.frames.windows import Windower
from groupact.runtime.people.detector import overlaps
from groupact.runtime.people.follower import Follower
from groupact.runtime.people.mot import read_mot
from groupact.runtime.people.region import Region
from groupact.runtime.sources import open_recording

Scene = tuple[list[Frame], Region | None]  # its labelled frames have their true people
CANVAS = (720, 1280)


def labelled(video: Path, boxes: Path) -> list[Frame]:
    truth = read_mot(boxes)
    return [replace(f, people=truth.get(f.index)) for f in open_recording(video).frames()]


def streets(data: Path) -> Iterator[Scene]:
    """Each from three starting frames, since a few key frames are a small sample."""
    for boxes in sorted(data.glob("mot/*/gt.txt")):
        frames = labelled(boxes.with_name("video.mp4"), boxes)
        yield from ((frames[start:], None) for start in (0, 7, 14))


def distant_streets(data: Path) -> Iterator[Scene]:
    """The streets in the middle of a grey 720p picture, with people a tenth of it tall."""
    for frames, _ in streets(data):
        heights = np.hstack([np.ptp(f.people.boxes[:, 1::2], axis=1) for f in frames if f.people])
        yield [shrunk(frame, CANVAS[0] / 10 / np.median(heights)) for frame in frames], None


def shrunk(frame: Frame, scale: float) -> Frame:
    size = (np.array(frame.size) * scale).round().astype(int)
    corner = (CANVAS[::-1] - size) // 2

    def draw() -> np.ndarray:
        canvas = Image.new("RGB", CANVAS[::-1], "grey")
        canvas.paste(Image.fromarray(frame.pixels).resize(tuple(size)), tuple(corner))
        return np.array(canvas)

    people = frame.people and replace(
        frame.people, boxes=frame.people.boxes * scale + np.tile(corner, 2)
    )
    return Frame(frame.index, frame.time, draw, people)


def photos(data: Path) -> Iterator[Scene]:
    boxes = defaultdict(list)
    for name, *box in list(csv.reader((data / "pedestrians/boxes.csv").open()))[1:]:
        boxes[name].append(box)
    for name, rows in boxes.items():
        frame = next(open_recording(data / "pedestrians" / name).frames())
        yield [replace(frame, people=People(np.array(rows, float), np.arange(len(rows))))], None


def rallies(data: Path) -> Iterator[Scene]:
    """The region of play is the rectangle round the players' feet, as a user would draw it."""
    for video in sorted(data.glob("volleyball/rallies/*.mp4")):
        frames = labelled(video, video.with_suffix(".txt"))
        boxes = np.vstack([frame.people.boxes for frame in frames if frame.people])
        yield frames, Region([boxes[:, [0, 3]].min(axis=0) - 20, boxes[:, 2:].max(axis=0) + 20])


SETS = {one.__name__: one for one in (streets, distant_streets, photos, rallies)}


def score(
    scenes: Iterator[Scene],
    follower: Callable[..., Follower],
    settings: InputSettings,
    hop: int,
    iou: float = 0.5,
) -> tuple[float, float]:
    """Recall and precision at the key frames."""
    found = true = shown = 0
    for frames, region in scenes:
        finder = follower([region] if region else [])
        for window in Windower(settings, hop).cut(frames):
            people, key = finder.locate(window), window.key
            if key.people:
                people = region.keep(people, key.size) if region else people
                hits = overlaps(key.people.boxes, people.boxes) >= iou
                found += hits[linear_sum_assignment(hits, maximize=True)].sum()
                true, shown = true + len(hits), shown + len(people)
    return found / true, found / max(shown, 1)


def main(bundle: Path, data: Path, precision: str = "auto", iou: float = 0.5) -> None:
    model = Recognizer(bundle, precision=precision)
    rows = [
        (name, *map(percent, score(scenes(data), model.follower, model.spec.input, model.hop, iou)))
        for name, scenes in SETS.items()
    ]
    print_table((model.backend.precision, "Recall", "Precision"), rows)


if __name__ == "__main__":
    typer.run(main)
