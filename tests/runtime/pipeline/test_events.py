import csv
import shutil

import pytest

from groupact.runtime import Decision, GroupactError, Recognizer
from groupact.runtime.pipeline.alarms import AlarmRule, AlarmTracker
from groupact.runtime.pipeline.events import EventTracker
from support import records


def events_of(letters):
    tracker, events = EventTracker(0.4), []
    for index, letter in enumerate(letters):
        best = 0.9 if letter.isupper() else 0.7
        scores = {
            k: 0 if letter == "." else best if k == letter.lower() else 1 - best for k in "ab"
        }
        activity = None if letter == "." else letter.lower()
        events += tracker.update(
            Decision("s", index, index / 2.5, activity, best, scores, (), 0, False, 0, None, None)
        )
    return [
        (e.activity, round(2.5 * e.start), round(2.5 * e.end), e.confidence)
        for e in events + tracker.close()
        if e.end is not None
    ]


@pytest.mark.parametrize(
    ("letters", "events"),
    [
        ("aaaaBaaaa.aaA", [("a", 0, 12, 0.9)]),
        ("aaaabbBbb", [("a", 0, 4, 0.7), ("b", 4, 8, 0.9)]),
        ("..aaaa....aaa", [("a", 2, 6, 0.7), ("a", 10, 12, 0.7)]),
        ("b", [("b", 0, 1, 0.7)]),
        ("aaaa..aaaa", [("a", 0, 9, 0.7)]),
        ("aaaabBB...", [("a", 0, 4, 0.7), ("b", 4, 7, 0.9)]),
        ("...B.B.B...", [("b", 3, 8, 0.9)]),
        ("...B...b", []),
        ("....", []),
    ],
)
def test_events_start_where_an_activity_does_and_ignore_flicker(letters, events):
    assert events_of(letters) == events


def scored(time, fight):
    scores = {"calm": 0, "fight": 0} if fight is None else {"calm": 1 - fight, "fight": fight}
    activity = None if fight is None else max(scores, key=scores.get)
    return Decision("s", 0, time, activity, 0, scores, (), 0, False, 0, None, None)


def test_a_short_fight_in_which_the_detector_loses_everyone_is_an_event():
    tracker, scores = EventTracker(0.4), [0.02] * 5 + [0.56, 0.97, 0.96, None] + [0.02] * 5
    events = [e for n, score in enumerate(scores) for e in tracker.update(scored(n * 0.4, score))]
    assert [(e.start, e.end) for e in events if e.activity == "fight"] == [(2, None), (2, 3.6)]


@pytest.mark.parametrize(
    ("letters", "alarms"),
    [
        ("..FF..F...F......", []),
        ("..FFF........", [(4, 2, 4)]),
        ("FF...FF........", [(6, 0, 6)]),
        ("FFF.....FFF.............FFF", [(2, 0, 2), (26, 24, 26)]),
        ("FFF.....FFFFFFFFF", [(2, 0, 2), (14, 8, 16)]),
    ],
)
def test_an_alarm_needs_its_hold_outlasts_a_gap_and_waits_out_the_cooldown(letters, alarms):
    tracker, raised, ended = AlarmTracker("fight", AlarmRule(cooldown=6)), [], []
    for n, letter in enumerate(letters):
        for event in tracker.update(scored(n / 2, 0.9 if letter == "F" else None)):
            (raised if event.end is None else ended).append(n if event.end is None else event)
    ended += tracker.close()
    assert [(n, 2 * e.start, 2 * e.end) for n, e in zip(raised, ended, strict=True)] == alarms


def test_csv_holds_what_json_does_and_no_formula(recognizer, scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(scene.video, "=1+1, or.mp4")
    heard = []
    options = {
        "boxes": scene.boxes,
        "output": "d.CSV",
        "events": "e.jsonl",
        "on_event": heard.append,
    }
    decisions = list(recognizer.run("=1+1, or.mp4", **options))
    rows = list(csv.DictReader((tmp_path / "d.CSV").read_text().splitlines()))
    assert [float(row["score walk"]) for row in rows] == [one.scores["walk"] for one in decisions]
    assert {row["source"] for row in rows} == {"'=1+1, or.mp4"}
    events = records((tmp_path / "e.jsonl").read_text())
    assert [one["activity"] for one in events] == ["gather", "queue", "walk", "scatter"]
    assert [one["start"] for one in events] == pytest.approx(
        [0, 1.92, 3.84, 5.76], abs=0.361
    )  # a hop
    assert [one.end is None for one in heard] == [True, False] * 4


def test_a_damaged_video_does_not_stop_the_others(detecting_bundle, scene, tmp_path):
    (tmp_path / "frames").mkdir()
    (tmp_path / "frames" / "1.jpg").write_text("no picture")
    found = []
    with pytest.raises(GroupactError, match=r"1\.jpg"):
        found.extend(
            Recognizer(detecting_bundle).run(scene.video, tmp_path / "frames", scene.video)
        )
    assert [one.source for one in found] == [str(scene.video)] * 22 + [f"{scene.video} (2)"] * 22
