"""When the detector runs, and where it looks. It finds white blocks here."""

import time

import cv2
import numpy as np
import pytest

from groupact.runtime.bundle.settings import DetectorSettings, InputSettings
from groupact.runtime.frames.frame import Frame
from groupact.runtime.frames.windows import Windower
from groupact.runtime.people.detector import Detections, Detector, overlaps
from groupact.runtime.people.follower import Follower
from groupact.runtime.people.region import Region
from groupact.runtime.people.tracker import Tracker
from support import texture

INPUT = InputSettings(height=32, width=32, frame_rate=5, before=1, after=1)
STREET = texture(360, 640) // 2
CLOTHES = 205 + texture(360, 640, seed=1) // 6
SMALLEST = 45  # in its own pixels; like a real detector, it misses those who are smaller


class Watch:
    def __init__(self, regions=(), **settings):
        self.passes = 0
        settings = DetectorSettings(**{"zoom": True, "confirm": True} | settings)
        self.follower = Follower(Detector(self.network, settings), regions)

    def network(self, feed):
        self.passes += 1
        is_white = (feed["picture"][0, 0] > 195).astype(np.uint8)
        patches = cv2.connectedComponentsWithStats(is_white)[2][1:, :4]
        patches = patches[(patches[:, 3] >= SMALLEST) & (patches[:, 2] > 5)]
        corners = np.hstack([patches[:, :2], patches[:, :2] + patches[:, 2:]])
        boxes = corners / np.tile(is_white.shape[::-1], 2)
        return {"boxes": boxes[None], "scores": np.full((1, len(boxes)), 0.99)}

    def run(self, seconds, draw, arrived=None):
        frames = (
            Frame(n, n / 5, np.dstack([draw(n / 5)] * 3), arrived=arrived)
            for n in range(5 * seconds)
        )
        return {w.key.time: self.follower.locate(w) for w in Windower(INPUT, 2).cut(frames)}


def street_with(*boxes):
    picture = STREET.copy()
    for x1, y1, x2, y2 in np.array(boxes, int).reshape(-1, 4):
        picture[y1:y2, x1:x2] = CLOTHES[: y2 - y1, : x2 - x1]
    return picture


def walker(moment, height=120):
    return np.array([40 + 30 * moment, 200, 40 + 30 * moment + height / 3, 200 + height]).round()


def noisy(moment):
    noise = np.random.default_rng(int(5 * moment)).integers(-30, 31, STREET.shape)
    return (STREET + noise).clip(0, 190).astype(np.uint8)


def rainy(moment):
    picture = STREET.copy()
    for x, y in np.random.default_rng(int(5 * moment)).integers(0, (640, 360), (150, 2)).tolist():
        cv2.line(picture, (x, y), (x + 4, y + 25), 180)
    return picture


def lit(moment):
    return (STREET * (1.4 if moment > 3 else 1)).astype(np.uint8)


@pytest.mark.parametrize("draw", [lambda _: STREET, noisy, rainy, lit])
def test_the_detector_sleeps_on_an_empty_view_but_for_a_safety_pass(draw):
    watch = Watch()
    assert not any(watch.run(17, draw).values())
    assert 2 <= watch.passes <= 4  # of 43 decisions


def test_a_queue_that_stands_still_stays_in_view():
    watch, queue = Watch(), [(100 + 70 * n, 150, 140 + 70 * n, 270) for n in range(4)]
    seen = watch.run(17, lambda _: street_with(*queue))
    assert {tuple(people.ids) for people in seen.values()} == {(1, 2, 3, 4)}
    assert watch.passes == 2


def test_someone_who_comes_in_wakes_it_at_once():
    seen = Watch().run(5, lambda moment: street_with(walker(moment)) if moment >= 4 else STREET)
    assert [moment for moment, people in seen.items() if people] == [4.0, 4.4, 4.8]


def test_a_lone_walker_is_carried_between_rare_detections():
    watch = Watch()
    seen = watch.run(8, lambda moment: street_with(walker(moment)))
    for moment, people in seen.items():
        assert people.ids.tolist() == [1]
        assert overlaps(people.boxes, walker(moment)[None]) > 0.8
    assert watch.passes <= len(seen) / 2


@pytest.mark.parametrize(("zoom", "count"), [(True, 1), (False, 0)])
def test_zoom_finds_a_distant_walker(zoom, count):
    seen = Watch(zoom=zoom).run(3, lambda moment: street_with(walker(moment, height=36)))
    assert {len(people) for people in seen.values()} == {count}


def test_change_outside_the_region_does_not_wake_it():
    watch = Watch([Region("0.7,0 1,1")])
    watch.run(5, lambda moment: street_with(walker(moment)) if moment >= 1 else STREET)
    assert watch.passes == 1


def test_an_overloaded_machine_detects_less_often():
    def flickering(moment):
        picture = street_with(walker(moment))
        picture[20:60, 500:560] = 190 * (round(5 * moment) % 4 < 2)
        return picture

    idle, late = Watch(), Watch()
    idle.run(6, flickering)
    seen = late.run(6, flickering, arrived=time.monotonic() - 1)
    assert (idle.passes, late.passes) == (15, 5)
    assert {len(people) for people in seen.values()} == {1}


def test_a_doubtful_newcomer_is_reported_from_the_second_sighting():
    found = Detections(np.array([[0.0, 0, 40, 100], [200, 0, 240, 100]]), np.array([0.97, 0.85]))
    tracker = Tracker(0.8, DetectorSettings(confirm=True).confirm_score)
    assert [tracker.update(found, moment).ids.tolist() for moment in (0, 0.4)] == [[1], [1, 2]]


def test_someone_who_walks_out_of_the_picture_keeps_no_box():
    tracker, view = Tracker(0.8), np.array([0, 0, 150, 400])
    for step in range(4):
        box = np.array([[40.0 * step, 0, 40 * step + 40, 100]])
        assert tracker.update(Detections(box, np.ones(1)), step / 3, view)
    assert not tracker.update(Detections(np.empty((0, 4)), np.empty(0)), 4 / 3, view)
