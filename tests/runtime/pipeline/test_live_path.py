"""The threads of a live run, on a scripted source. Tests wait for conditions, and time nothing."""

import threading
from dataclasses import replace

import pytest

from groupact.runtime import GroupactError, Recognizer
from groupact.runtime.frames.frame import Frame
from groupact.runtime.frames.notices import PictureFault, SceneEnd, SceneStart
from groupact.runtime.pipeline.runner import Runner
from groupact.runtime.pipeline.sink import Sink
from groupact.runtime.sinks import EventCallback
from groupact.runtime.sources.source import Source
from support import BUNDLE, frames_with_boxes

PATIENCE = 60


class Scripted(Source):
    """Gives frames and notices, and calls whatever else is in the script."""

    is_live, frame_rate = True, 25

    def __init__(self, *script, name="camera"):
        self.name, self._script = name, script

    def read(self, stopping):
        yield SceneStart()
        for step in self._script:
            if callable(step):
                step(stopping)
            else:
                yield replace(step, arrived=0.0) if isinstance(step, Frame) else step


class Listener(Sink):
    def __init__(self):
        self.heard, self._changed = [], threading.Condition()

    def _hear(self, *what):
        with self._changed:
            self.heard.append(what)
            self._changed.notify_all()

    def answer(self, answer):
        self._hear("answer", answer.decision.frame)

    def event(self, event):
        self._hear("start" if event.end is None else "end", event.activity)

    def notice(self, source, notice):
        self._hear("notice", notice)

    def ended(self, source, error):
        self._hear("ended", source, bool(error))

    def wait_for(self, *what):
        def wait(_stopping=None):
            with self._changed:
                assert self._changed.wait_for(lambda: what in self.heard, PATIENCE)

        return wait


@pytest.fixture(scope="module")
def frames(scene):
    return list(frames_with_boxes(scene.video, scene.boxes))


def in_step(frames, listener):
    """A camera that the machine keeps up with: a key frame's window ends four frames after it."""
    for number, frame in enumerate(frames):
        yield frame
        if number % 9 == 4:
            yield listener.wait_for("answer", frames[number - 4].index)


def run(recognizer, source, *sinks):
    runner = Runner(sinks)
    runner.add(source, recognizer.pipeline(source.name))
    return runner.decisions()


def test_an_outage_ends_the_event_while_the_camera_is_still_away(recognizer, frames):
    listener, lost = Listener(), SceneEnd("timed out")
    source = Scripted(
        *in_step(frames[:39], listener),
        lost,
        listener.wait_for("notice", lost),
        SceneStart(),
        *in_step(frames[50:73], listener),
    )
    decisions = list(run(recognizer, source, listener))
    assert [one.frame for one in decisions] == [0, 9, 18, 27, 50, 59, 68]  # 36 would be stale
    assert [one for one in listener.heard if one[0] != "answer"] == [
        ("notice", SceneStart()),
        ("start", "gather"),
        ("end", "gather"),
        ("notice", lost),
        ("notice", SceneStart()),
        ("start", "queue"),
        ("end", "queue"),
        ("ended", "camera", False),
    ]


@pytest.mark.parametrize("slow", ["network", "sink"])
def test_an_overload_skips_decisions_keeps_notices_and_never_holds_the_camera(slow, frames):
    recognizer, listener, all_read = (
        Recognizer(BUNDLE, backend="cpu"),
        Listener(),
        threading.Event(),
    )

    def held_back(function):
        return lambda item: all_read.wait(PATIENCE) and function(item)

    if slow == "network":
        recognizer.backend.networks["rgb.head"] = held_back(recognizer.backend.networks["rgb.head"])
    else:
        listener.answer = held_back(listener.answer)
    fault = PictureFault("frozen")
    source = Scripted(*frames[:100], fault, *frames[100:], lambda _: all_read.set())
    decisions = list(run(recognizer, source, listener))
    assert len(decisions) <= 5
    assert decisions[-1].frame == 180
    assert sum(1 + one.skipped for one in decisions) == 21
    assert ("notice", fault) in listener.heard


def test_an_early_stop_ends_the_event_and_every_thread(recognizer, frames):
    listener, heard, released = Listener(), [], threading.Event()

    def hang(stopping):
        assert stopping.wait(PATIENCE)
        released.set()

    source, before = Scripted(*in_step(frames[:23], listener), hang), set(threading.enumerate())
    runner = Runner([listener, EventCallback(heard.append)])
    runner.add(source, recognizer.pipeline(source.name))
    for decision in runner.decisions():
        if decision.frame == 18:
            runner.stop()
    assert [(one.activity, one.end) for one in heard] == [("gather", None), ("gather", 0.72)]
    assert released.wait(PATIENCE)
    for thread in set(threading.enumerate()) - before:
        if "kernel" not in thread.name:
            thread.join(PATIENCE)
            assert not thread.is_alive()


def test_a_stop_while_the_sources_open_is_not_lost(recognizer, scene):
    class SlowToOpen(str):
        def __str__(self):
            recognizer.stop()
            return str(scene.video)

    assert list(recognizer.run(SlowToOpen(scene.video), boxes=scene.boxes)) == []


def test_cameras_come_and_go_and_one_that_fails_stops_no_other(recognizer, frames):
    def fail(_stopping):
        raise GroupactError("wrong login")

    listener = Listener()
    runner = Runner([listener])
    steady = Scripted(
        listener.wait_for("ended", "broken", True),
        lambda _: runner.remove("idle"),
        listener.wait_for("ended", "idle", False),
        *in_step(frames[:14], listener),
        lambda _: runner.stop(),
    )
    idle = Scripted(lambda stopping: stopping.wait(PATIENCE), name="idle")
    for source in (idle, Scripted(fail, name="broken"), steady):
        runner.add(source, recognizer.pipeline(source.name))
    assert [one.frame for one in runner.decisions(forever=True)] == [0, 9]


def test_a_recording_that_waits_its_turn_can_be_removed(recognizer, frames):
    listener = Listener()
    runner = Runner([listener])
    playing = Scripted(listener.wait_for("ended", "waiting", False), *frames[:6], name="playing")
    for source in (playing, Scripted(*frames, name="waiting")):
        source.is_live = False
        runner.add(source, recognizer.pipeline(source.name))
    runner.remove("waiting")
    assert {one.source for one in runner.decisions()} == {"playing"}
