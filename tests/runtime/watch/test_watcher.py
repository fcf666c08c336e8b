import io
from dataclasses import replace

import pytest
from PIL import Image
from sites import RULE, SiteFile, camera, receiver, watching

from groupact.runtime import GroupactError
from groupact.runtime.sources import open_source
from groupact.runtime.watch.store import Store, read_alarms
from groupact.runtime.watch.watcher import Watcher
from servers import free_port, wait_until


@pytest.fixture(scope="module")
def finished(tmp_path_factory, scene):
    """A site that has been through the drawn scene: once in a zone, and once with no rule."""
    port, heard = free_port(), []
    cameras = camera("gate", scene, "zones = { floor = '0,0 1,1' }")
    cameras += camera("quiet", scene, "alarms.queue.enabled = false")
    hook = f"webhook = 'http://127.0.0.1:{port}/hook'\n"
    site = SiteFile(tmp_path_factory.mktemp("site"), hook + cameras + RULE)
    with receiver(port, heard), watching(site):
        wait_until(lambda: {*site.get("/healthz").values()} == {"finished"} and len(heard) == 2)
        site.heard, site.alarm = (
            heard,
            wait_until(lambda: site.get("/alarms")[0]["clip"] and site.get("/alarms")[0]),
        )
        yield site


def test_an_alarm_is_stored_with_its_pictures_and_delivered(finished):
    (alarm,) = read_alarms(finished.store)
    assert (alarm.camera, alarm.zone, alarm.activity) == ("gate", "floor", "queue")
    assert (alarm.time, alarm.lead, alarm.seconds) == pytest.approx((2.16, 2.16, 1.44), abs=0.002)
    assert [(one["change"], one["id"], one["clip"]) for one in finished.heard] == [
        (change, alarm.id, alarm.clip) for change in ("raised", "ended")
    ]
    snapshot = finished.web.get(f"/alarms/{alarm.id}/snapshot").content
    assert Image.open(io.BytesIO(snapshot)).size == (640, 360)
    wait_until(lambda: list(open_source(finished.store / alarm.clip).frames())[-1].time > 4.5)
    part = finished.web.get(f"/alarms/{alarm.id}/clip", headers={"Range": "bytes=4-7"})
    assert (part.status_code, part.content) == (206, b"ftyp")


def test_a_review_is_checked_and_no_other_site_can_make_one(finished):
    def put(headers=None, **verdict):
        path = f"/alarms/{finished.alarm['id']}/review"
        return finished.web.put(path, json=verdict, headers=headers)

    assert put(review="wrong", actual="walk").json()["actual"] == "walk"
    assert put(review="wrong", actual="dance").status_code == 422
    assert put({"Origin": "http://elsewhere.example"}, review="right").status_code == 403
    assert put({"Origin": "http://127.0.0.1:1"}, review="right").status_code == 403
    assert put({"Sec-Fetch-Site": "same-site"}, review="right").status_code == 403
    assert put({"Host": "elsewhere.example"}, review="right").status_code == 403
    assert [one.actual for one in read_alarms(finished.store)] == ["walk"]
    assert put({"Origin": finished.url}, review="right").json()["actual"] == "queue"
    assert put(review=None).json()["actual"] is None


def test_a_recording_can_be_gone_through_after_it_has_ended(finished, scene):
    source = finished.get("/state", focus="quiet")["sources"][1]
    assert [one["activity"] for one in source["events"]][:3] == ["gather", "queue", "walk"]
    assert (source["timeline"][0][0], source["duration"]) == (0, pytest.approx(7.68))
    assert finished.web.get("/recording?source=quiet").content == scene.video.read_bytes()
    assert finished.web.get("/picture.jpg?source=quiet&at=3").content[:2] == b"\xff\xd8"


def test_one_store_has_one_watcher(finished):
    with pytest.raises(GroupactError, match="another `groupact watch`"):
        Watcher(finished.path).run()


def test_an_alarm_that_a_kill_left_open_is_ended_at_the_next_start(finished, scene, tmp_path):
    site = SiteFile(tmp_path, camera("other", scene))
    with Store(site.store, create=True) as store:
        store.save(alarm := replace(next(read_alarms(finished.store)), end=None))
        store.set_seen([alarm.id])
    with watching(site):
        assert site.get(f"/alarms/{alarm.id}")["end"] >= alarm.start


def test_a_changed_file_disturbs_only_what_changed_and_a_broken_one_nothing(scene, tmp_path):
    kept, old, new = (camera(name, scene, "loop = true") for name in ("kept", "old", "new"))
    site = SiteFile(tmp_path, kept + old)

    def frame():
        decisions = site.get("/state")["sources"][0]["decisions"]
        return decisions[0]["frame"] if decisions else 0

    with watching(site) as watcher:
        wait_until(frame)
        first = watcher._watched["kept"].camera
        site.write(kept + "[cameras.new]\nsource = 'absent.mp4'\n")
        assert "absent.mp4" in wait_until(lambda: site.get("/state")["alarms"]["problems"])[0]
        assert list(site.get("/healthz")) == ["kept", "old"]
        site.write("webhook = 'http://a..b/'\n" + kept)
        wait_until(lambda: "webhook: " in site.get("/state")["alarms"]["problems"][0])
        site.write(kept + new + RULE.replace("queue", "gather").replace("0.7", "0.01"))
        wait_until(lambda: site.get("/alarms", camera="kept") and site.get("/alarms", camera="new"))
        assert watcher._watched["kept"].camera is first
        assert list(site.get("/healthz")) == ["kept", "new"]
        assert site.get("/state")["alarms"]["problems"] == []
        assert 'source="old"' not in site.web.get("/metrics").text
    assert all(alarm.end for alarm in read_alarms(site.store))
