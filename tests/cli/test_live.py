"""Against real servers. How fast the product recovers and stops is in benchmarks/live.py."""

import json
import signal
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from itertools import islice

import numpy as np
import pytest

from groupact.runtime import Recognizer
from groupact.runtime.sources import open_source
from servers import free_port, live_run, program, rtsp_camera, running, wait_until
from support import BUNDLE, COMMAND, records, refusal

pytestmark = pytest.mark.slow
PASSWORD = "s3cret"
PATTERN = "videotestsrc is-live=true ! video/x-raw,width=320,height=180,framerate=25/1"


def address(port, password=PASSWORD):
    return f"rtsp://viewer:{password}@127.0.0.1:{port}/camera"


def fetch(port, path, **headers):
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def test_a_restarted_camera_comes_back_and_a_dead_one_stalls_nothing(
    detecting_bundle, scene, tmp_path
):
    port, dead, web = free_port(), free_port(), free_port()
    (events := tmp_path / "events.jsonl").write_text('{"activity": "from an earlier run"}\n')
    arguments = (address(dead), address(port), "--bundle", detecting_bundle, "--events", events)
    with live_run(*arguments, "--listen", web) as run:
        for _ in range(2):
            with rtsp_camera(scene.video, port, tmp_path, PASSWORD):
                run.wait_for(10)
                pages = [fetch(web, path) for path in ("/healthz", "/metrics", "/state")]
            time.sleep(1)
        assert fetch(web, "/state", Host="elsewhere.example")[0] == 403
        said = run.end(signal.SIGTERM)
    name = f"rtsp://127.0.0.1:{port}/camera"
    assert (pages[0][0], list(json.loads(pages[0][1]).values())) == (503, ["waiting", "running"])
    assert f'groupact_source_up{{source="{name}"}} 1.0' in pages[1][1]
    assert {one["source"] for one in run.records} == {name}
    assert (np.diff([[one["frame"], one["time"]] for one in run.records], axis=0) > 0).all()
    before, after = (
        {a["id"] for one in part for a in one["actors"]}
        for part in (run.records[:10], run.records[-8:])
    )
    assert max(before) < min(after)
    assert records(events.read_text())[0] == {"activity": "from an earlier run"}
    assert len(records(events.read_text())) > 2
    assert PASSWORD not in str([said, pages, run.records, events.read_text()])


def test_a_model_that_is_too_slow_skips_decisions_and_stays_current(
    detecting_bundle, scene, tmp_path
):
    recognizer, port, decisions = Recognizer(detecting_bundle), free_port(), []
    fast = recognizer.backend.networks["rgb.head"]
    recognizer.backend.networks["rgb.head"] = lambda feed: time.sleep(0.9) or fast(feed)
    with rtsp_camera(scene.video, port, tmp_path, PASSWORD):
        for decision in recognizer.run(address(port)):
            decisions.append(decision)
            if len(decisions) == 14:
                recognizer.stop()
        assert PASSWORD + "x" not in (
            said := refusal("run", address(port, PASSWORD + "x"), "--bundle", detecting_bundle)
        )
    assert "401" in said
    assert sum(one.skipped for one in decisions) > 14
    hops = np.diff([one.time for one in decisions]) / (recognizer.hop / 25)
    assert [one.skipped + 1 for one in decisions[1:]] == hops.round().tolist()
    # Unchecked, the lag would be eight turns by now.
    turn = np.median(np.diff([one.time + one.latency for one in decisions]))
    assert max(one.latency for one in decisions[-5:]) < 4 * turn


def test_a_broker_outage_stops_nothing_and_loses_no_event(detecting_bundle, scene, tmp_path):
    from paho.mqtt.client import Client
    from paho.mqtt.enums import CallbackAPIVersion

    camera, broker, heard = free_port(), free_port(), []

    @contextmanager
    def broker_up():
        with running("mosquitto", "-p", broker, port=broker):
            client, subscribed = Client(CallbackAPIVersion.VERSION2), threading.Event()
            client.on_message = lambda _c, _u, message: heard.append(
                (message.topic, json.loads(message.payload))
            )
            client.connect("127.0.0.1", broker)
            client.subscribe("hall/#", qos=1)
            client.on_subscribe = lambda *_: subscribed.set()
            client.loop_start()
            assert subscribed.wait(30)
            yield
            client.disconnect()
            client.loop_stop()

    def started():
        return [one for topic, one in heard if topic == "hall/events" and one["end"] is None]

    options = (
        "--bundle",
        detecting_bundle,
        "--mqtt",
        f"mqtt://user:{PASSWORD}@127.0.0.1:{broker}/hall",
    )
    with (
        rtsp_camera(scene.video, camera, tmp_path, PASSWORD),
        live_run(address(camera), *options) as run,
    ):
        run.wait_for(12)
        outage_ended = run.records[-1]["time"]
        run.process.send_signal(signal.SIGSTOP)  # or it could publish before anyone has subscribed
        with broker_up():
            run.process.send_signal(signal.SIGCONT)
            wait_until(lambda: started() and any(topic == "hall/decisions" for topic, _ in heard))
        run.wait_for(6)
        said = run.end(signal.SIGINT)
    assert started()[0]["start"] < outage_ended
    assert all(one in run.records for topic, one in heard if topic == "hall/decisions")
    assert "events wait for the broker" in said
    assert PASSWORD not in said


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_playable_video_of_a_gstreamer_source(detecting_bundle, tmp_path, ending):
    program("gst-launch-1.0")
    with live_run(
        f"{PATTERN} ! appsink drop=1", "--bundle", detecting_bundle, "--render", tmp_path / "a.mp4"
    ) as run:
        run.wait_for(4)
        run.end(ending)
    frames = list(open_source(tmp_path / "a.mp4").frames())
    assert frames[-1].time == pytest.approx(run.records[-1]["time"], abs=0.01)
    assert frames[0].size == (320, 180)


def test_ctrl_c_while_a_large_folder_opens_stops_the_run(scene, tmp_path):
    for number in range(5000):
        (tmp_path / f"{number}.mp4").symlink_to(scene.video)
    (tmp_path / "notes.txt").touch()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with running(*COMMAND, "run", tmp_path, "--bundle", BUNDLE, **pipes) as process:
        assert "notes.txt" in process.stderr.readline()  # it is listed, and not yet open
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stdout.read()) == (130, "")


def test_a_wrong_pipeline_or_camera_is_named(detecting_bundle):
    program("gst-launch-1.0")
    assert 'no element "nonesuchsrc"' in refusal(
        "run", "nonesuchsrc ! queue", "--bundle", detecting_bundle
    )
    assert "/dev/video97: no such camera" in refusal("run", 97, "--bundle", detecting_bundle)


def test_http_gives_a_file_whole_and_a_stream_live(detecting_bundle, scene, tmp_path):
    recognizer, port = Recognizer(detecting_bundle), free_port()
    with running("ffmpeg", "-i", scene.video, "-c", "copy", tmp_path / "a.mkv") as remux:
        remux.wait()
    with running(
        sys.executable, "-m", "http.server", "-b", "127.0.0.1", port, port=port, cwd=tmp_path
    ):
        served = [one.scores for one in recognizer.run(f"http://127.0.0.1:{port}/a.mkv")]
    assert served == [one.scores for one in recognizer.run(scene.video)]
    url = f"http://127.0.0.1:{free_port()}/camera"
    with running("ffmpeg", "-re", "-i", scene.video, "-q:v", 3, "-f", "mpjpeg", "-listen", 1, url):
        decisions = list(islice(recognizer.run(url), 3))
    assert [one.activity for one in decisions[1:]] == ["gather"] * 2
    assert all(one.clock for one in decisions)
