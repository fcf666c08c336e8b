"""Stable ids, in the manner of ByteTrack (Zhang et al., 2022): sure detections are matched first,
and low-scoring ones can continue a track but not start one.

It runs on seconds, not frames, and a box is widened by the uncertainty of its position,
so that it works at three detections a second as it does at thirty.
"""

import numpy as np

from ..frames.people import People
from .detector import Detections, areas, overlaps, shared_areas

MEMORY_SECONDS = 1.5  # how long a person may be hidden and keep their id
COAST_SECONDS = 0.45  # how long they keep a box: one missed detection at 2.5 a second
BEHIND_SECONDS = 0.9  # and how long behind someone else, where no detector could find them
BEHIND = 0.8  # the share of their box that is then covered
SLIVER = 0.2  # width over height; a narrower box at the picture's side is mostly outside it
EVERYWHERE = np.array([-np.inf, -np.inf, np.inf, np.inf])
SURE_OVERLAP, LOW_SCORE_OVERLAP = 0.3, 0.4
# Standard deviations of centre x, centre y, width and height, in heights of the person.
MEASUREMENT = np.array([0.04, 0.04, 0.08, 0.08])
FIRST_SPEED = np.array([0.8, 0.3, 0.05, 0.1])  # a second
ACCELERATION = np.array([0.12, 0.06, 0.012, 0.024])  # the change of that speed in a second

# Each of the four coordinates has a Kalman filter of its own, on its value and its speed.
TRACK = np.dtype(
    [
        ("id", "i8"),
        ("seen", "f8"),
        ("born", "f8"),
        ("grace", "f8"),  # seconds for which it keeps a box while it is missed
        ("misses", "i8"),  # detections in a row that did not find it
        ("is_confirmed", "?"),
        ("state", "f8", (4, 2)),
        ("covariance", "f8", (4, 2, 2)),
    ]
)


class Tracker:
    def __init__(self, start_score: float, confirm_score: float = 0) -> None:
        """A track that starts below `confirm_score` is reported from its second detection."""
        self.least, self._confirm_score = start_score, confirm_score
        self._tracks = np.empty(0, TRACK)
        self._time, self._next_id = 0.0, 1

    def __len__(self) -> int:
        return len(self._tracks)

    @property
    def boxes(self) -> np.ndarray:
        """Where every track is expected, reported or not."""
        return _corners(self._tracks)

    @property
    def is_settled(self) -> bool:
        """Whether another look at the same picture has nobody to confirm or to find again."""
        return bool((self._tracks["is_confirmed"] & (self._tracks["misses"] == 0)).all())

    def move(self, people: People, time: float) -> People:
        """Between detections, take where the flow has carried them as a measurement.

        The result leaves out those who have been missed for too long by now.
        """
        self._predict(time)
        tracks = self._tracks
        is_seen = tracks["misses"] == 0  # on a hidden person, the flow is someone else's
        rows, columns = np.nonzero((tracks["id"] * is_seen)[:, None] == people.ids)
        self._correct(rows, people.boxes[columns])
        gone = tracks["id"][~is_seen & (time - tracks["seen"] > tracks["grace"])]
        return people[~np.isin(people.ids, gone)]

    def forget(self) -> None:
        """Start a new scene. Ids are never used again."""
        self._tracks = self._tracks[:0]

    def update(self, found: Detections, time: float, view: np.ndarray = EVERYWHERE) -> People:
        """The detections that continue or start a track, and the briefly hidden, by rising id."""
        tracks = self._tracks
        # However long ago the last detection was, those in it get two chances to be found again.
        self._tracks = tracks[(time - tracks["seen"] <= MEMORY_SECONDS) | (tracks["misses"] < 2)]
        self._predict(time)
        ids = np.zeros(len(found.scores), np.int64)
        is_sure, is_free = found.scores >= self.least, np.full(len(self._tracks), True)
        # Those seen last time choose first, or a stale, widened track could take their box.
        is_current = (self._tracks["misses"] == 0) & (self._tracks["born"] < self._tracks["seen"])
        rounds = (
            (is_sure, is_current, SURE_OVERLAP),
            (is_sure, is_free, SURE_OVERLAP),
            (~is_sure, is_current, LOW_SCORE_OVERLAP),
        )
        for offered, eligible, least in rounds:
            rows, columns = np.flatnonzero(eligible & is_free), np.flatnonzero(offered & (ids == 0))
            rows, columns = self._match(rows, columns, found.boxes, least)
            self._correct(rows, found.boxes[columns])
            ids[columns], is_free[rows] = self._tracks["id"][rows], False
        self._tracks["misses"] = (self._tracks["misses"] + 1) * is_free
        self._tracks["seen"][~is_free], self._tracks["is_confirmed"][~is_free] = time, True
        new = np.flatnonzero(is_sure & (ids == 0))
        ids[new] = self._start(found.boxes[new], found.scores[new], time)
        hidden = self._hidden(found.boxes[ids > 0], view)
        widths, heights = (found.boxes[:, 2:] - found.boxes[:, :2]).T
        ids[_at_side(found.boxes, view) & (widths < SLIVER * heights)] = 0
        boxes = np.vstack([found.boxes[ids > 0], _corners(hidden)])
        ids = np.concatenate([ids[ids > 0], hidden["id"]])
        return People(boxes[ids.argsort()], np.sort(ids))

    def _hidden(self, found: np.ndarray, view: np.ndarray) -> np.ndarray:
        """The tracks that were not found, and keep a box all the same."""
        tracks, boxes = self._tracks, self.boxes
        absent, age = self._time - tracks["seen"], tracks["seen"] - tracks["born"]
        is_behind = shared_areas(boxes, found).max(axis=1, initial=0) >= BEHIND * areas(boxes)
        # A box that is much like the one in front was the same person, found twice.
        is_behind &= overlaps(boxes, found).max(axis=1, initial=0) < LOW_SCORE_OVERLAP
        tracks["grace"] = np.select(
            [is_behind & tracks["is_confirmed"], age >= COAST_SECONDS],
            [BEHIND_SECONDS, COAST_SECONDS],
        )
        # Someone who is lost at the side has walked out of the picture.
        return tracks[(absent > 0) & (absent <= tracks["grace"]) & ~_at_side(boxes, view)]

    def _predict(self, time: float) -> None:
        tracks, step, self._time = self._tracks, time - self._time, time
        motion = np.array([[1, step], [0, 1]])
        drift = np.array([[step**3 / 3, step**2 / 2], [step**2 / 2, step]])
        noise = (ACCELERATION * tracks["state"][:, 3:, 0]) ** 2
        tracks["state"] = tracks["state"] @ motion.T
        tracks["covariance"] = (
            motion @ tracks["covariance"] @ motion.T + noise[..., None, None] * drift
        )

    def _match(
        self, rows: np.ndarray, columns: np.ndarray, boxes: np.ndarray, least: float
    ) -> tuple[np.ndarray, np.ndarray]:
        if not len(rows) or not len(columns):
            return rows[:0], columns[:0]
        from scipy.optimize import (
            linear_sum_assignment,
        )  # slow to import, and given boxes need none

        tracks = self._tracks[rows]
        margins = np.tile(np.sqrt(tracks["covariance"][:, :2, 0, 0]), 2) * (-1, -1, 1, 1)
        expected = _corners(tracks) + margins
        likeness = np.vstack(
            [
                overlaps(one[None], boxes[columns] + m)
                for one, m in zip(expected, margins, strict=True)
            ]
        )
        chosen = linear_sum_assignment(np.where(likeness >= least, likeness, 0), maximize=True)
        is_near = likeness[chosen] >= least
        return rows[chosen[0][is_near]], columns[chosen[1][is_near]]

    def _correct(self, rows: np.ndarray, boxes: np.ndarray) -> None:
        tracks, measured = self._tracks[rows], _centre_and_size(boxes)
        covariance = tracks["covariance"]
        gain = (
            covariance[..., 0]
            / (covariance[..., 0, 0] + (MEASUREMENT * measured[:, 3:]) ** 2)[..., None]
        )
        tracks["state"] += gain * (measured - tracks["state"][..., 0])[..., None]
        tracks["covariance"] = covariance - gain[..., None] * covariance[..., None, 0, :]
        self._tracks[rows] = tracks

    def _start(self, boxes: np.ndarray, scores: np.ndarray, time: float) -> np.ndarray:
        """The new ids, or 0 for those that wait to be confirmed."""
        tracks, measured = np.zeros(len(boxes), TRACK), _centre_and_size(boxes)
        tracks["id"] = self._next_id + np.arange(len(boxes))
        tracks["seen"], tracks["born"], tracks["state"][..., 0] = time, time, measured
        tracks["covariance"][..., 0, 0] = (MEASUREMENT * measured[:, 3:]) ** 2
        tracks["covariance"][..., 1, 1] = (FIRST_SPEED * measured[:, 3:]) ** 2
        tracks["is_confirmed"] = scores >= self._confirm_score
        self._tracks = np.concatenate([self._tracks, tracks])
        self._next_id += len(boxes)
        return tracks["id"] * tracks["is_confirmed"]


def _at_side(boxes: np.ndarray, view: np.ndarray) -> np.ndarray:
    margin = MEASUREMENT[0] * (boxes[:, 3] - boxes[:, 1])
    return (boxes[:, 0] - margin <= view[0]) | (boxes[:, 2] + margin >= view[2])


def _corners(tracks: np.ndarray) -> np.ndarray:
    centres, sizes = tracks["state"][:, :2, 0], tracks["state"][:, 2:, 0].clip(1)
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def _centre_and_size(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
