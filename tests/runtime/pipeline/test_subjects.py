"""Zones, groups, the scene and the cascade, on the stored models."""

import json
from collections import Counter

import numpy as np
import pytest

from groupact.runtime import GroupactError, Recognizer
from groupact.runtime.people.region import parse_zones
from groupact.train.synthetic import FIGURE, Episode
from support import BUNDLE, FIXTURES, groupact, records, refusal, write_video

HALVES = {"west": "0,0 .5,1", "east": "320,0 640,360"}


def counting(recognizer):
    calls, networks = Counter(), recognizer.backend.networks
    for name, run in networks.items():
        networks[name] = lambda feed, name=name, run=run: calls.update([name]) or run(feed)
    return calls


def with_model(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest["model"])
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return Recognizer(folder, backend="cpu", precision="fp32")


def test_each_zone_answers_as_that_region_alone_from_one_backbone_pass(scene):
    recognizer, events = Recognizer(BUNDLE, backend="cpu", zones=HALVES), []
    calls = counting(recognizer)
    found = list(recognizer.run(scene.video, boxes=scene.boxes, on_event=events.append))
    assert calls["flow.backbone"] == len(found) / 2 == 22
    for zone, region in HALVES.items():
        alone, its_events = Recognizer(BUNDLE, backend="cpu", region=region), []
        expected = alone.run(scene.video, boxes=scene.boxes, on_event=its_events.append)
        assert [(d.scores, d.actors) for d in found if d.zone == zone] == [
            (d.scores, d.actors) for d in expected
        ]
        assert [e.to_record() for e in events if e.zone == zone] == [
            e.to_record() | {"zone": zone} for e in its_events
        ]


def test_zones_on_the_command_line(scene):
    options = ["run", scene.video, "--bundle", BUNDLE, "--boxes", scene.boxes]
    found = records(groupact(*options, "--zone", "a=b = 0,0 1,1", "--zone", "c=0,0 9,9").stdout)
    assert [(one["zone"], one["activity"]) for one in found[2:4]] == [
        ("a=b", "gather"),
        ("c", None),
    ]
    assert "--region is given twice" in refusal(*options, *["--region", "0,0 1,1"] * 2)


@pytest.mark.parametrize(
    ("options", "message"), [(["0,0 1,1"], "is not a zone"), (["a=0,0 1,1"] * 2, "given twice")]
)
def test_a_bad_zone_is_refused(options, message):
    with pytest.raises(GroupactError, match=message):
        parse_zones(options)


@pytest.mark.parametrize("area", [{"region": "700,0 900,300"}, {"zones": {"a": "0,0 1,1.01"}}])
def test_an_area_that_misses_the_picture_is_refused(area, scene):
    with pytest.raises(GroupactError, match="covers none of its 640×360 picture"):
        list(Recognizer(BUNDLE, **area).run(scene.video, boxes=scene.boxes))


def test_each_group_keeps_its_own_event_when_they_are_listed_in_another_order(tmp_path):
    episodes = [Episode.random(a, np.random.default_rng(99)) for a in ("queue", "gather")]
    video = write_video(tmp_path / "two.mp4", [np.hstack([e.draw(24) for e in episodes])] * 48)
    corners = [e.boxes(24)[:, :2] + (640 * side, 0) for side, e in enumerate(episodes)]
    boxes = [(*(c.min(axis=0) - 6), *(np.ptp(c, axis=0) + FIGURE + 12)) for c in corners]
    rows = [
        f"{frame + 1},{(side + frame // 24) % 2}," + ",".join(map(str, boxes[side]))
        for frame in range(48)
        for side in (0, 1)
    ]
    (tmp_path / "groups.txt").write_text("\n".join(rows))
    recognizer, events = Recognizer(FIXTURES / "format2/still/bundle"), []
    decisions = list(recognizer.run(video, boxes=tmp_path / "groups.txt", on_event=events.append))
    assert [one.box[0] // 640 for one in decisions[:2] + decisions[-2:]] == [0, 1, 1, 0]
    assert [(e.group, e.activity, e.start, e.end) for e in events if e.end] == [
        (0, "queue", 0, 1.6),
        (1, "gather", 0, 1.6),
    ]


def test_with_the_scene_motion_gets_an_answer_and_an_empty_still_view_none(bundle_copy):
    recognizer = with_model(bundle_copy, lambda model: model["input"].update(scene=True))
    episode = Episode.random("walk", np.random.default_rng(0))

    def last_decision(pictures):
        found = [d for n, one in enumerate(pictures) for d in recognizer.push(one, n / 25, [])]
        recognizer.flush()
        return found[-1]

    moving = last_decision(np.array(episode.draw(n)) for n in range(14))
    assert (moving.activity is not None, moving.actors) == (True, ())
    assert last_decision(np.array(episode.ground) + 5 * n for n in range(14)).activity is None


def test_a_cascade_asks_the_dear_branches_only_when_unsure(bundle_copy, recognizer, scene):
    cascade = {"dear": ["static", "rgb"], "thresholds": {"gather": 0.5, "walk": 1.0}}
    cascaded = with_model(bundle_copy, lambda model: model.update(cascade=cascade))
    calls = counting(cascaded)
    found, whole = (list(one.run(scene.video, boxes=scene.boxes)) for one in (cascaded, recognizer))
    asked = [one.frame for one in found if one.branches == ("flow", "static", "rgb")]
    assert {one.activity for one in found if one.branches == ("flow",)} >= {"gather"}
    assert calls["rgb.backbone"] == len(asked) > 10
    assert 18 not in asked
    for new, old in zip(found, whole, strict=True):
        assert new.frame not in asked or new.scores == pytest.approx(old.scores, abs=1e-5)
    assert "branches" not in whole[0].to_record()
