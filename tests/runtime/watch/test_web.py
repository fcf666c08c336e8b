import threading

import httpx
import pytest
from fastapi.testclient import TestClient

from groupact.runtime import GroupactError
from groupact.runtime.frames.notices import PictureFault, SceneEnd, SceneStart
from groupact.runtime.people.given import with_boxes
from groupact.runtime.pipeline.model import LoadedModel
from groupact.runtime.pipeline.runner import Runner
from groupact.runtime.pipeline.sink import Sink
from groupact.runtime.sources import open_source
from groupact.runtime.watch import recorder
from groupact.runtime.watch.alarm import Alarm
from groupact.runtime.watch.outbox import Outbox
from groupact.runtime.watch.reserve import Reserve
from groupact.runtime.watch.store import Store
from groupact.runtime.watch.web import feed
from groupact.runtime.watch.web.guard import Guard
from groupact.runtime.watch.web.monitor import Monitor
from groupact.runtime.watch.web.routes import application
from groupact.runtime.watch.web.server import serving
from servers import free_port
from support import BUNDLE

PASSWORD = "pä:ss word"


@pytest.fixture(scope="module")
def answered(scene):
    """The model, and its first answer for a source named "gate"."""
    model, source, sink, answers = LoadedModel(BUNDLE), open_source(scene.video), Sink(), []
    source.name, sink.answer, runner = "gate", answers.append, Runner([sink])
    runner.add(source, model.pipeline("gate"), lambda stop: with_boxes(source, scene.boxes, stop))
    for _ in runner.decisions():
        runner.stop()
    return model.spec, answers[0]


@pytest.fixture
def monitor(answered):
    source = open_source("rtsp://127.0.0.1:1/never-read")
    source.name = "gate"
    return Monitor([source], answered[0])


def client(monitor, is_local=True, password=None):
    guarded = Guard(application(monitor, None), is_local, lambda: password)
    return TestClient(guarded, "http://localhost")


def test_a_camera_is_well_only_while_it_answers_with_a_picture(monitor, answered, monkeypatch):
    web, answer = client(monitor), answered[1]

    def shows(status, reason=""):
        health, metrics = web.get("/healthz"), web.get("/metrics").text
        assert (health.json(), health.is_success) == ({"gate": status}, status == "running")
        assert f'groupact_source_up{{source="gate"}} {float(status == "running")}' in metrics
        assert f'{{fault="frozen",source="gate"}} {float(status == "frozen")}' in metrics
        assert reason in web.get("/state").json()["sources"][0]["reason"]

    monitor.notice("gate", SceneEnd("Connection refused"))
    shows("waiting", "refused")
    monitor.notice("gate", SceneStart())
    monitor.answer(answer)
    shows("running")
    for fault in ("frozen", "black"):
        monitor.notice("gate", PictureFault(fault))
        monitor.answer(answer)
        shows(fault, fault)
    monitor.notice("gate", SceneEnd("no answer"))
    shows("lost", "no answer")
    monitor.notice("gate", SceneStart())
    shows("waiting")
    monitor.answer(answer)
    monkeypatch.setattr(feed, "SILENT_SECONDS", 0)
    shows("silent")
    monitor.ended("gate", GroupactError("401 Unauthorized"))
    shows("failed", "401")


def test_a_backlog_of_alarms_loses_none_and_holds_few_frames(answered, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "SNAPSHOTS_WAITING", 2)
    (reserve := Reserve(tmp_path)).review()
    with Store(tmp_path, create=True) as store:
        busy = recorder.Recorder(Outbox(store, reserve), reserve, lambda: None)
        busy._alarm_thread.submit((free := threading.Event()).wait)
        for id in "abcd":
            busy.raised(Alarm(id * 9, "gate", None, "fight", "2027", None, 1), answered[1])
        free.set()
        busy.close()
        assert [bool(alarm.snapshot) for alarm in store] == [True, True, False, False]


def test_a_recording_that_waits_its_turn_is_well(answered, scene):
    health = client(Monitor([open_source(scene.video)], answered[0])).get("/healthz")
    assert (health.status_code, *health.json().values()) == (200, "queued")


@pytest.mark.parametrize("path", ["/", "/state", "/picture.jpg?source=gate"])
def test_beyond_loopback_it_takes_a_password(monitor, answered, path):
    monitor.answer(answered[1])
    without, locked = client(monitor, False), client(monitor, False, PASSWORD)
    assert without.get(path, auth=("", "")).status_code == 403
    for header in ("", "Basic !", "Basic Og==", "Bearer x"):
        assert locked.get(path, headers={"Authorization": header}).status_code == 401
    assert locked.get(path, auth=("anyone", PASSWORD)).status_code == 200
    assert all(web.get(p).is_success for web in (without, locked) for p in ("/healthz", "/metrics"))


def test_the_server_takes_its_password_from_the_environment(monitor, monkeypatch):
    monkeypatch.setenv("GROUPACT_PASSWORD", PASSWORD)
    port = free_port()
    with serving(monitor, str(port)), httpx.Client(trust_env=False, timeout=60) as web:
        assert web.get(f"http://127.0.0.1:{port}/").status_code == 401
        assert web.get(f"http://127.0.0.1:{port}/", auth=("", PASSWORD)).status_code == 200
        with pytest.raises(GroupactError, match="Cannot listen"), serving(monitor, str(port)):
            pass
