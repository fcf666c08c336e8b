"""`groupact watch` against real servers and a real browser. Its speed is in benchmarks/watch.py."""

import json
import os
import shutil
import signal
from contextlib import ExitStack

import pytest
from sites import RULE, SiteFile, browser, camera, receiver, subscriber, watch_command

from groupact.runtime.sources import open_source
from groupact.runtime.watch.store import read_alarms
from servers import free_port, rtsp_camera, running, wait_until
from support import BUNDLE, COMMAND

pytestmark = pytest.mark.slow
PASSWORD = "s3c@r#et"
WAIT = {"timeout": 60_000}


def test_an_alarm_outlives_a_kill_and_an_outage(detecting_bundle, scene, tmp_path):
    rtsp, broker, hook, posted, published = free_port(), free_port(), free_port(), [], []
    text = (
        f"mqtt = 'mqtt://u:${{SECRET}}@127.0.0.1:{broker}/hall'\n"
        f"webhook = 'http://127.0.0.1:{hook}/hook?token=${{SECRET}}'\n"
        f"[cameras.gate]\nsource = 'rtsp://viewer:${{SECRET}}@127.0.0.1:{rtsp}/camera'\n{RULE}"
    )
    site = SiteFile(tmp_path, text.replace("0.7", "0.6"), detecting_bundle)
    options = {"env": os.environ | {"SECRET": PASSWORD}, "stderr": (tmp_path / "log").open("a")}

    def retained():
        return {topic: payload for topic, payload, _ in published}

    def from_broker():
        return {json.loads(m)["message"] for topic, m, _ in published if topic == "hall/alarms"}

    with ExitStack() as stack:
        stack.enter_context(rtsp_camera(scene.video, rtsp, tmp_path, PASSWORD, "-c copy"))
        with watch_command(site, **options):  # and killed, in the middle of an alarm
            late = wait_until(
                lambda: [a for a in site.get("/alarms") if a["time"] > 6 and a["clip"]]
            )
            said = site.web.get("/state").text + site.web.get("/metrics").text
        before = list(read_alarms(site.store))
        stack.enter_context(running("mosquitto", "-p", broker, port=broker))
        stack.enter_context(subscriber(broker, published))
        stack.enter_context(receiver(hook, posted))
        with watch_command(site, **options):
            due = {f"{one.id}.{change}" for one in before for change in ("raised", "ended")}
            wait_until(lambda: due <= from_broker() & {one["message"] for one in posted})
            wait_until(lambda: retained().get("hall/cameras/gate/alarms/queue") == "ON")
            assert retained()["hall/status"] == "online"
        wait_until(lambda: retained()["hall/status"] == "offline")
        (topic,) = (one for one in retained() if one.startswith("homeassistant/binary_sensor/"))
        assert json.loads(retained()[topic])["state_topic"] == "hall/cameras/gate/alarms/queue"
        site.write(text.replace("cameras.gate", "cameras.door"))
        with watch_command(site, **options) as process:
            wait_until(lambda: retained()[topic] == "" and retained()["hall/status"] == "online")
            process.terminate()
            assert process.wait(60) == 0
        wait_until(lambda: retained()["hall/status"] == "offline")
    alarm = next(one for one in before if one.id == late[0]["id"])
    assert list(open_source(site.store / alarm.clip).frames())[-1].time > alarm.lead >= 5
    assert posted[0]["path"] == "/hook?token=s3c%40r%23et"
    kept = [path.read_bytes() for path in (tmp_path / "log", *site.store.glob("*.*"))]
    assert not any(b"s3c" in content for content in (*kept, said.encode()))


def test_the_page_shows_an_alarm_takes_its_review_and_never_looks_current_when_stale(
    scene, tmp_path
):
    from playwright.sync_api import expect

    bundle = shutil.copytree(BUNDLE, tmp_path / "bundle")
    manifest = json.loads((bundle / "manifest.json").read_text().replace('"walk"', '"<b>walk</b>"'))
    manifest["model"]["notice"] = "Only for drawn figures."
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    rule = "[alarms.gather]\nthreshold = 0.01\nhold = 0\ngap = 60\n"
    text = f"password = '{PASSWORD}'\n" + camera("gate", scene, "loop = true")
    site = SiteFile(
        tmp_path,
        text + camera("stairs", scene, "loop = true\nalarms.gather.enabled = false") + rule,
        bundle,
    )
    login = {"username": "operator", "password": PASSWORD}
    with browser(viewport={"width": 1366, "height": 768}, http_credentials=login) as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        with watch_command(site) as process:
            page.goto(site.url)
            expect(page.locator(".tile.alarm h2")).to_have_text("gate", **WAIT)
            expect(page.locator("#notice")).to_be_in_viewport()
            expect(page.locator(".tile img").last).to_have_js_property("naturalWidth", 640, **WAIT)
            page.locator("#ongoing button").click()
            expect(page.locator("video")).to_have_js_property("videoWidth", 640, **WAIT)
            expect(page.locator('[data-key="3"]')).to_contain_text("It was <b>walk</b>")
            page.keyboard.press("3")
            expect(page.locator("#alarms strong")).to_have_text("gather → <b>walk</b>", **WAIT)
            page.set_viewport_size({"width": 360, "height": 740})
            page.locator("#alarms button.right").click()
            expect(page.locator("#alarms strong")).to_have_text("gather", **WAIT)
            assert [one.review for one in read_alarms(site.store)] == ["right"]
            assert page.evaluate("document.querySelector('main').scrollWidth") <= 360
            process.send_signal(signal.SIGSTOP)
            expect(page.locator("#offline")).to_contain_text("not answering", **WAIT)
            expect(page.locator(".tile.stale")).to_have_count(2)
        site.write(text.replace("cameras.gate", "cameras.door"))
        with watch_command(site):
            expect(page.locator(".tile h2")).to_have_text(["door"], **WAIT)
            expect(page.locator("#offline")).to_be_hidden(**WAIT)
        assert (errors, page.locator("b").count()) == ([], 0)


def test_a_videos_page_plays_its_events_after_the_run(scene):
    from playwright.sync_api import expect

    port = free_port()
    options = ("--bundle", BUNDLE, "--boxes", scene.boxes, "--listen", port, "--stay")
    with running(*COMMAND, "run", scene.video, *options, port=port) as process, browser() as page:
        page.goto(f"http://127.0.0.1:{port}")
        expect(page.locator("#summary")).to_have_text("Finished", **WAIT)
        expect(page.locator("#timeline p")).to_have_text("0:000:07")
        page.locator("#events button", has_text="walk").first.click()
        expect(page.locator(".player")).to_have_js_property("videoWidth", 640, **WAIT)
        assert page.locator(".player").evaluate("video => video.currentTime") > 3.5
        process.terminate()
        assert process.wait(60) == 0
