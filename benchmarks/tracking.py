"""The tracker against roboflow's ByteTrack on the same detections.

python benchmarks/tracking.py BUNDLE FOLDER, with SEQUENCE/video.mp4, gt.txt and det.txt in it.
Needs the `trackers` package.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import supervision
import typer
from scipy.optimize import linear_sum_assignment
from trackers import ByteTrackTracker

from groupact.cli.tables import percent, print_table
from groupact.runtime import Recognizer
from groupact.runtime.frames.people import NOBODY, People
from groupact.runtime.people.detector import Detections, overlaps
from groupact.runtime.people.mot import read_mot
from groupact.runtime.people.tracker import Tracker
from groupact.runtime.sources import open_recording

Step = Callable[[Detections, float], People]
PUBLIC_SCALE = 40  # det.txt holds margins from about 5 to 130; this puts its sure boxes near 1


def hits(truth: People, boxes: np.ndarray) -> np.ndarray:
    return overlaps(truth.boxes, boxes) >= 0.5


def idf1(truths: list[People], tracks: list[People]) -> float:
    """Ristani et al., 2016: F1 under the best one-to-one pairing of identities."""
    together: Counter[tuple[int, int]] = Counter()
    for truth, found in zip(truths, tracks, strict=True):
        together.update(
            (truth.ids[i], found.ids[j]) for i, j in np.argwhere(hits(truth, found.boxes))
        )
    table = np.zeros(np.max(list(together), axis=0) + 1)
    for pair, count in together.items():
        table[pair] = count
    return (
        2
        * table[linear_sum_assignment(table, maximize=True)].sum()
        / sum(map(len, truths + tracks))
    )


def byte_track(rate: float, **settings: float) -> Step:
    tracker = ByteTrackTracker(frame_rate=rate, **settings)

    def step(found: Detections, _time: float) -> People:
        result = tracker.update(supervision.Detections(found.boxes, confidence=found.scores))
        known = result.tracker_id >= 0
        return People(result.xyxy[known], result.tracker_id[known])

    return step


def public_detections(path: Path, frames: int) -> Iterator[Detections]:
    table = np.loadtxt(path, delimiter=",")
    for rows in (table[table[:, 0] == index + 1] for index in range(frames)):
        boxes = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])
        yield Detections(boxes, np.tanh(rows[:, 6] / PUBLIC_SCALE))


def main(bundle: Path, folder: Path) -> None:
    recognizer = Recognizer(bundle)
    settings, detector = recognizer.spec.detector, recognizer.auxiliaries["detector"]
    assert settings
    rows = []
    for sequence in sorted(path.parent for path in folder.glob("*/gt.txt")):
        source, labels = open_recording(sequence / "video.mp4"), read_mot(sequence / "gt.txt")
        own = [detector.detect(frame) for frame in source.frames()]
        public = list(public_detections(sequence / "det.txt", len(own)))
        for name, detections in (("bundle's", own), ("det.txt", public)):
            for stride in (1, round(source.frame_rate / settings.rate)):
                rate, sure = source.frame_rate / stride, settings.start_score
                matched = {"track_activation_threshold": sure, "high_conf_det_threshold": sure}
                makers: list[Callable[[], Step]] = [
                    lambda: Tracker(settings.start_score).update,
                    partial(byte_track, rate),
                    partial(byte_track, rate, minimum_consecutive_frames=1, **matched),
                ]
                scores = [
                    np.mean(
                        [
                            score(make(), detections, labels, source.frame_rate, first, stride)
                            for first in range(stride)
                        ]
                    )
                    for make in makers
                ]
                rows.append(
                    (sequence.name, name, f"{rate:.1f}", *(percent(float(s)) for s in scores))
                )
    print_table(
        ("IDF1", "Detections", "Rate", "groupact", "ByteTrack", "ByteTrack, our thresholds"), rows
    )


def score(
    step: Step,
    detections: list[Detections],
    labels: Mapping[int, People],
    rate: float,
    first: int,
    stride: int,
) -> float:
    frames = range(first, len(detections), stride)
    return idf1(
        [labels.get(i, NOBODY) for i in frames], [step(detections[i], i / rate) for i in frames]
    )


if __name__ == "__main__":
    typer.run(main)
