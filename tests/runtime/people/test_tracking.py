from dataclasses import replace

import numpy as np
import pytest

from groupact.runtime import GroupactError, Recognizer
from groupact.runtime.frames.frame import Frame
from groupact.runtime.frames.people import People
from groupact.runtime.people.carry import carry
from groupact.runtime.people.detector import Detections, overlaps
from groupact.runtime.people.mot import read_mot
from groupact.runtime.people.region import Region
from groupact.runtime.people.tracker import Tracker
from support import texture


def standing_at(xs, scores=None):
    boxes = np.array([[x, 100, x + 40, 200] for x in xs], float).reshape(-1, 4)
    return Detections(boxes, np.array(scores or [0.9] * len(xs)))


@pytest.mark.parametrize("rate", [3, 30])
def test_two_walkers_keep_their_ids_through_a_crossing(rate):
    tracker = Tracker(0.8)
    for time in np.arange(0, 4, 1 / rate):
        xs = [100 + 90 * time, 470 - 90 * time]
        people = tracker.update(standing_at(xs if abs(xs[0] - xs[1]) > 45 else xs[:1]), time)
    assert people.ids.tolist() == [1, 2]
    assert people.boxes[:, 0].tolist() == xs


def test_a_doubtful_box_continues_a_track_but_starts_none():
    tracker = Tracker(0.8)
    tracker.update(standing_at([0]), 0)
    tracker.update(standing_at([0]), 0.1)
    assert tracker.update(standing_at([2, 300], [0.5, 0.5]), 0.2).ids.tolist() == [1]


def test_someone_hidden_for_a_moment_keeps_a_box_where_they_should_be():
    tracker = Tracker(0.8)
    for step in range(6):
        tracker.update(standing_at([20 * step]), step / 3)
    assert tracker.update(standing_at([]), 2).boxes[:, 0] == pytest.approx([120], abs=2)
    assert not tracker.update(standing_at([]), 7 / 3)


def test_a_missed_persons_box_also_ends_between_detections():
    tracker = Tracker(0.8)
    for step in range(6):
        tracker.update(standing_at([100, 300]), step / 3)
    people = tracker.update(standing_at([300]), 2)
    assert tracker.move(people, 2.1).ids.tolist() == [1, 2]
    assert tracker.move(people, 2.2).ids.tolist() == [2]


def test_those_who_leave_are_forgotten_and_their_ids_never_return():
    tracker, seen = Tracker(0.8), []
    for step in range(300):
        seen += tracker.update(standing_at([500 * (step % 10)]), step / 3).ids.tolist()
        assert len(tracker) <= 6
    assert seen == list(range(1, 301))


def test_boxes_are_carried_along_the_flow():
    frames = [Frame(i, i, np.dstack([texture(360, 640, (6 * i, -2 * i))] * 3)) for i in range(4)]
    moved = carry(People(np.array([[100.0, 100, 160, 260]]), np.array([4])), frames)
    assert moved.boxes[0] == pytest.approx([118, 94, 178, 254], abs=1.5)


@pytest.mark.parametrize(
    "region",
    ["0,100 200,300", "0,.25 .5,.75", "(0, 100); (200, 100); (60, 400)", [[0, 100], [200, 400]]],
)
def test_the_region_keeps_those_whose_feet_are_inside(region):
    boxes = np.array([[50, 0, 70, 150], [50, 10, 70, 90], [190, 0, 260, 200.0]])
    assert Region(region).keep(People(boxes, np.arange(3)), (400, 400)).ids.tolist() == [0]


@pytest.mark.parametrize("region", ["1,2", "1,2,3", "left half", "0,0 0,5"])
def test_a_bad_region_is_refused(region):
    with pytest.raises(GroupactError, match="is not a region"):
        Region(region)


@pytest.mark.parametrize("hop", [3, None])
def test_a_bundle_alone_finds_follows_and_recognises(detecting_bundle, scene, hop):
    truth, names = read_mot(scene.boxes), {}
    decisions = [
        d for d in Recognizer(detecting_bundle, hop=hop).run(scene.video) if 8 <= d.frame % 48 <= 40
    ]
    for decision in decisions:
        matches = overlaps(np.array([a.box for a in decision.actors]), truth[decision.frame].boxes)
        assert (matches.max(axis=0) > 0.5).mean() >= 0.75
        for actor, row in zip(decision.actors, matches, strict=True):
            if row.max() > 0.5:
                names.setdefault(truth[decision.frame].ids[row.argmax()], set()).add(actor.id)
    assert np.mean([len(ids) == 1 for ids in names.values()]) >= 0.9
    assert np.mean([one.activity == scene.truth[one.frame] for one in decisions]) >= 0.9


def test_pushing_without_boxes_and_a_region(detecting_bundle, scene):
    from groupact.runtime.sources import open_source

    recognizer = Recognizer(detecting_bundle, region="0,0 .5,1")
    pushed = [
        d for f in open_source(scene.video).frames() for d in recognizer.push(f.pixels, f.time)
    ]
    pushed = [replace(one, source=str(scene.video)) for one in pushed + recognizer.flush()]
    assert pushed == list(recognizer.run(scene.video))
    assert (
        250 < max(actor.box[0] + actor.box[2] for one in pushed for actor in one.actors) / 2 <= 320
    )
