"""The tutorial's commands, in order, on drawn clips and a real RTSP camera.

Figures who queue are calm, and those who scatter fight. The camera shows them walking, which the
model has never seen and takes for a fight.
"""

from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import pytest
from manual import TUTORIAL, blocks, commands

from figure_detector import write_detector
from groupact import api
from groupact.cli.main import app
from groupact.train.synthetic import EPISODE_FRAMES, Episode
from servers import free_port, program, rtsp_camera, running, wait_until
from support import COMMAND, write_video

CLIPS = 16  # of each activity
RECIPE = """base = "demo"
branches = ["flow"]
train_on = ["train"]
detector.model = "figures.onnx"
input = {height = 48, width = 80}
head = {embedding = 4, features = 32}
augment = {views = 2}
flow = {frozen = true, strides = [4], epochs = 30}
"""


def write_users_files():
    random = np.random.default_rng(0)

    def draw(path, *activities):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        episodes = [Episode.random(activity, random) for activity in activities]
        write_video(
            path, (np.array(one.draw(n)) for one in episodes for n in range(EPISODE_FRAMES))
        )

    for number in range(CLIPS):
        draw(f"clips/calm/{number}.mp4", "queue")
        draw(f"clips/fight/{number}.mp4", "scatter")
    draw("gate.mp4", "queue", "scatter", "queue")
    draw("camera.mp4", "walk", "walk")
    header = blocks(TUTORIAL, "csv")[0].splitlines()[0]
    rows = ["gate.mp4,calm,0,1.8", "gate.mp4,fight,1.9,3.8", "gate.mp4,calm,4.2,"]
    Path("recordings.csv").write_text("\n".join([header, *rows]))
    Path("tiny.toml").write_text(RECIPE)
    write_detector(Path("figures.onnx"))


def watch_and_review(stack, arguments, folder):
    """Leaves `watch` running, with one alarm that has ended and is marked wrong."""
    camera, page = free_port(), free_port()
    site = blocks(TUTORIAL, "toml")[0].replace("192.0.2.10", f"127.0.0.1:{camera}")
    Path("site.toml").write_text(f"listen = {page}\n{site}")
    log = stack.enter_context(Path("watch.log").open("w"))  # noqa: SIM115
    with httpx.Client(base_url=f"http://127.0.0.1:{page}", trust_env=False, timeout=60) as web:
        with rtsp_camera("camera.mp4", camera, folder, "secret"):
            stack.enter_context(running(*COMMAND, *arguments, port=page, stderr=log))
            alarm = wait_until(lambda: web.get("/alarms").json(), 120)[-1]
        assert (alarm["camera"], alarm["activity"]) == ("gate", "fight")
        web.put(f"/alarms/{alarm['id']}/review", json={"review": "wrong"}).raise_for_status()
        wait_until(lambda: all(map(web.get(f"/alarms/{alarm['id']}").json().get, ["end", "clip"])))


@pytest.mark.slow
def test_the_tutorial(tmp_path, monkeypatch):
    program("mediamtx")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GATE_PASSWORD", "secret")
    write_users_files()
    with ExitStack() as stack:
        for arguments in commands(TUTORIAL):
            if arguments[0] == "watch":
                watch_and_review(stack, arguments, tmp_path)
                continue
            tiny = ["tiny.toml" if one == "edge" else one for one in arguments]
            status = app(tiny, standalone_mode=False)
            assert not status or arguments[0] == "calibrate", arguments  # a verdict
        site = Path("site.toml")
        site.write_text(site.read_text().replace('"bundle"', '"bundle2"'))
        wait_until(lambda: "taken up" in Path("watch.log").read_text())
    assert all(Path(name).exists() for name in ("contact-sheet.jpg", "scores.csv", "alarms.png"))
    before, after = (api.evaluate(one, "reviewed", split="all") for one in ("bundle", "bundle2"))
    assert (before["mca"], after["mca"]) == (0, 1)
    assert api.evaluate("bundle2", "clips", split="all")["mca"] >= 0.9
