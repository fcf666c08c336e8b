"""Passwords reach their camera or broker, and nothing else."""

import json
import logging
import subprocess
import threading
from contextlib import closing
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from passwords import PLACES, passwords, shows_part_of

from groupact.runtime import GroupactError
from groupact.runtime.base.address import parse_address
from groupact.runtime.outputs import broker as brokers
from groupact.runtime.outputs.broker import Broker
from groupact.runtime.sources import open_source
from servers import free_port, mjpeg, program, running, wait_until, web_server
from support import texture

pytestmark = pytest.mark.slow
PICTURE = np.dstack([texture(90, 160)] * 3)
LOGIN = "Qzj#qxj7@JQX"
SOME = settings(deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def broker(tmp_path):
    """HOST:PORT of one that takes only `user` with LOGIN."""
    port, users = free_port(), tmp_path / "users"
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", users, "user", LOGIN], check=True)
    lines = [f"listener {port} 127.0.0.1", f"password_file {users}", "user root"]
    (tmp_path / "broker.conf").write_text("\n".join(lines) + "\n")
    with running("mosquitto", "-c", tmp_path / "broker.conf", port=port):
        yield f"127.0.0.1:{port}"


def test_a_wrong_broker_password_is_an_error_at_the_start(broker, recognizer, scene):
    with pytest.raises(GroupactError, match=f"^mqtt://{broker}: the broker refuses the login"):
        next(recognizer.run(scene.video, boxes=scene.boxes, mqtt=f"mqtt://user:wrong@{broker}"))


def test_events_that_never_reach_the_broker_are_counted(monkeypatch, caplog):
    monkeypatch.setattr(brokers, "KEPT", 3)
    with Broker(f"127.0.0.1:{free_port()}") as away:
        for _ in range(5):
            away.publish("events", "{}", keep=True)
        assert away.lost == 2
    assert "5 events never reached the broker" in caplog.text


def test_no_password_reaches_any_output(broker, recognizer, tmp_path, caplog, capfd):
    caplog.set_level(logging.INFO)
    heard, subscribed = [], threading.Event()
    (boxes := tmp_path / "boxes.txt").write_text(
        "".join(f"{n + 1},1,5,5,30,60\n" for n in range(999))
    )

    def camera(request):
        if "/video.mjpg" in request.path and "Authorization" not in request.headers:
            return request.answer(b"", 401, **{"WWW-Authenticate": 'Basic realm="camera"'})
        return mjpeg(request, PICTURE, 0.02)

    def fetch(port, path):
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}") as reply:
            return reply.read().decode()

    @settings(SOME, max_examples=8)
    @given(passwords(), st.sampled_from([place for place in PLACES if place.startswith("http:")]))
    def check(password, place):
        port, said, files = (
            free_port(),
            [],
            {"output": tmp_path / "d.csv", "events": tmp_path / "e.jsonl"},
        )
        address, before = place.format(host=host, password=password), len(heard)
        mqtt = f"mqtt://user:{LOGIN}@{broker}"
        try:
            assert parse_address(address).host == "127.0.0.1"  # before anything connects
            with closing(
                recognizer.run(address, boxes=boxes, serve=port, mqtt=mqtt, **files)
            ) as run:
                said += [next(run).to_json(), next(run).to_json()]
                said += [fetch(port, path) for path in ("/", "/state", "/healthz", "/metrics")]
            wait_until(lambda: len(heard) > before)
            assert host in json.loads(heard[-1])["source"]
            said += map(Path.read_text, files.values())
        except GroupactError as error:
            said.append(str(error))
        assert len(said) > 1 or "host of this address is not clear" in said[0]
        assert not shows_part_of(password + LOGIN, said, heard, caplog.text, capfd.readouterr())

    with web_server(camera) as host, Broker(f"mqtt://user:{LOGIN}@{broker}") as listener:
        listener.client.on_message = lambda _c, _u, message: heard.append(message.payload)
        listener.client.on_subscribe = lambda *_: subscribed.set()
        listener.client.subscribe("#")
        assert subscribed.wait(30)
        check()
    assert heard


@settings(SOME, max_examples=60)
@given(st.sampled_from([place for place in PLACES if not place.startswith("srt")]), passwords())
def test_no_password_shows_when_a_camera_fails(caplog, capfd, place, password):
    address = place.format(host=f"127.0.0.1:{free_port()}", password=password)
    try:
        assert parse_address(address).host == "127.0.0.1"  # before anything connects
        with closing(open_source(address).read(threading.Event())) as items:
            said = repr(next(items))
    except GroupactError as error:
        said = str(error)
    assert not shows_part_of(password, said, caplog.text, capfd.readouterr())


@settings(SOME, max_examples=15)
@given(passwords(), st.sampled_from(["user-pw={}", "user-pw='{}'", "num-buffers={}x"]))
def test_no_password_shows_when_a_pipeline_is_wrong(caplog, password, setting):
    program("gst-launch-1.0")
    with pytest.raises(GroupactError) as refusal:
        next(
            open_source(f"videotestsrc {setting.format(password)} nonesuch=1").read(
                threading.Event()
            )
        )
    assert not shows_part_of(password, str(refusal.value), caplog.text)
