import csv
import shutil

import pytest

from groupact.runtime import Decision, GroupactError, Recognizer
from groupact.runtime.base.redact import redact
from groupact.runtime.pipeline.events import EventTracker
from support import records


def events_of(letters):
    tracker, events = EventTracker(), []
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
        ("b", [("b", 0, 0, 0.7)]),
        ("....", []),
    ],
)
def test_events_start_where_an_activity_does_and_ignore_flicker(letters, events):
    assert events_of(letters) == events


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
    assert [one["start"] for one in events] == pytest.approx([0, 1.92, 3.84, 5.76], abs=0.35)
    assert [one.end is None for one in heard] == [True, False] * 4


def test_a_damaged_video_does_not_stop_the_others(detecting_bundle, scene, tmp_path):
    (tmp_path / "frames").mkdir()
    (tmp_path / "frames" / "1.jpg").write_text("no picture")
    found = []
    with pytest.raises(GroupactError, match=r"1\.jpg"):
        found.extend(
            Recognizer(detecting_bundle, hop=96).run(scene.video, tmp_path / "frames", scene.video)
        )
    assert [one.source for one in found] == [str(scene.video)] * 2 + [f"{scene.video} (2)"] * 2


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://admin:s3cret@cam:554/live", "rtsp://cam:554/live"),
        ("RTSP://admin:s3@c/r#e t!@cam/live", "RTSP://cam/live"),
        ("rtsp:/admin:s3cret@cam", "rtsp:/cam"),
        ("admin:s3cret@broker", "broker"),
        ("http://cam/v?user=a&pwd=s3cret&x=1", "http://cam/v?user=a&pwd=***&x=1"),
        (
            "rtspsrc location=rtsp://a:s3cret@cam user-pw='s3 cret' ! x",
            "rtspsrc location=rtsp://cam user-pw=*** ! x",
        ),
        ("clips/a@b.mp4", "clips/a@b.mp4"),
    ],
)
def test_passwords_are_removed(address, shown):
    assert redact(address) == shown
