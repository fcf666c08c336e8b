import threading
from dataclasses import replace

import numpy as np
import pytest

from groupact.runtime import GroupactError, Recognizer, run_archive
from groupact.runtime.sources import open_source
from support import frames_with_boxes, records, write_video

BLACK = np.zeros((90, 160, 3), np.uint8)


def test_pushed_frames_give_what_run_gives_even_from_one_reused_buffer(recognizer, scene):
    pushed, buffer = [], np.empty((360, 640, 3), np.uint8)
    for frame in frames_with_boxes(scene.video, scene.boxes):
        buffer[:] = frame.pixels
        pushed += recognizer.push(buffer, frame.time, frame.people.boxes, frame.people.ids)
    pushed += recognizer.flush()
    expected = list(recognizer.run(scene.video, boxes=scene.boxes))
    assert [replace(one, source=str(scene.video)) for one in pushed] == expected
    assert [one.frame for one in expected] == list(range(0, 192, 9))


def test_nobody_in_view_and_more_people_than_slots(recognizer):
    recognizer.push(BLACK, 0, [])
    (empty,) = recognizer.flush()
    assert (empty.activity, empty.actors, set(empty.scores.values())) == (None, (), {0})
    recognizer.push(BLACK, 0, [[x, 0, 2 * x, 50] for x in range(1, 12)], range(11))
    (crowd,) = recognizer.flush()
    assert ([actor.id for actor in crowd.actors], crowd.left_out) == (list(range(3, 11)), 3)


def test_a_short_video_and_boxes_outside_the_picture(recognizer, tmp_path, caplog):
    video = write_video(tmp_path / "short.mp4", [BLACK] * 3)
    (tmp_path / "boxes.txt").write_text("1,1,150,-10,40,50\n1,2,500,10,40,50\n")
    (decision,) = recognizer.run(video, boxes=tmp_path / "boxes.txt")
    assert [(actor.id, actor.box) for actor in decision.actors] == [(1, (150, 0, 160, 40))]
    assert "outside the 160×90 picture" in caplog.text


@pytest.mark.parametrize(
    ("pixels", "time", "boxes"),
    [
        (BLACK / 255, 0, []),
        (BLACK[..., 0], 0, []),
        (BLACK, np.nan, []),
        (BLACK, 0, [[5, 5, 1, 1]]),
        (BLACK, 0, [1, 2, 3]),
    ],
)
def test_bad_pushes_are_refused(recognizer, pixels, time, boxes):
    with pytest.raises(GroupactError, match="must be"):
        recognizer.push(pixels, time, boxes)
    assert recognizer.flush() == []


def test_outputs_hold_every_decision_and_every_frame(recognizer, scene, tmp_path):
    output, render = tmp_path / "new" / "out.jsonl", tmp_path / "out.mp4"
    decisions = list(recognizer.run(scene.video, boxes=scene.boxes, output=output, render=render))
    assert [one["scores"] for one in records(output.read_text())] == [
        one.scores for one in decisions
    ]
    drawn, plain = (list(open_source(path).frames()) for path in (render, scene.video))
    assert [frame.time for frame in drawn] == pytest.approx([frame.time for frame in plain])
    change = np.abs(drawn[27].pixels.astype(int) - plain[27].pixels).max(axis=-1)
    x1, y1, x2, y2 = decisions[3].actors[0].box
    assert change[y2 - 1, x1:x2].mean() > 40 > change[-20:, -20:].max()
    assert change[y1:y2, x1].mean() > 40


def test_a_run_that_is_dropped_leaves_no_video_and_no_thread(recognizer, scene, tmp_path):
    run = recognizer.run(scene.video, boxes=scene.boxes, render=tmp_path / "out.mp4")
    next(run)
    run.close()
    assert list(tmp_path.iterdir()) == []
    assert not [
        t
        for t in threading.enumerate()
        if t.name.startswith(
            tuple(f"groupact-{job}" for job in ("read", "locate", "prepare", "score", "draw"))
        )
    ]


def test_no_model_runs_unasked(scene, tmp_path):
    for call in (Recognizer, lambda: run_archive([scene.video], tmp_path)):
        with pytest.raises(GroupactError, match="No bundle was named"):
            call()
