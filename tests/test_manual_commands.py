"""Every `groupact` line in the manual parses, and runs if it needs no other hardware or data."""

import re
import shutil
import signal
from pathlib import Path

import manual
import numpy as np
import pytest
import typer
from manual import TUTORIAL, commands

from figure_detector import write_detector, write_segmenter
from groupact.cli.main import app
from groupact.train import synthetic
from support import RUN, write_video

NEEDS_MORE = re.compile(
    r"rtsp://|/opt/|--ray|volleyball|collective|SOURCE|build bundle --precision \w+$"
)
# Outside the README, tiny recipes stand in for these.
TINY = {
    "edge": 'base = "demo"\nbranches = ["static"]\nkey_frames = 1\nstatic.epochs = 1',
    "sgd-light": """
        base = "sgd-light"
        detector.model = "figures.onnx"
        segmenter.model = "shirts.onnx"
        group = {backbone = "test_efficientnet", weights = "random", epochs = 1}
    """,
}


PAGES = [page for page in manual.PAGES if commands(page)]


@pytest.fixture(scope="module")
def users_files(tmp_path_factory, detecting_bundle):
    folder = tmp_path_factory.mktemp("user")
    shutil.copytree(RUN, folder / "run")
    shutil.copytree(detecting_bundle, folder / "bundle")
    synthetic.write_scene(folder / "clip.mp4", folder / "clip.txt", rounds=1, seed=1)
    write_detector(folder / "figures.onnx")
    write_segmenter(folder / "shirts.onnx")
    (folder / "archive").mkdir()
    (folder / "photos").mkdir()
    shutil.copy(folder / "clip.mp4", folder / "archive")
    random, groups = np.random.default_rng(0), ["image,activity,x1,y1,x2,y2"]
    for number, activity in enumerate(synthetic.ACTIVITIES * 7):
        episode, clip = (
            synthetic.Episode.random(activity, random),
            folder / f"my-clips/{activity}/{number}.mp4",
        )
        clip.parent.mkdir(parents=True, exist_ok=True)
        write_video(clip, [np.array(episode.draw(n)) for n in range(48)])
        rows = [(n + 1, who, *box) for n in range(48) for who, box in enumerate(episode.boxes(n))]
        np.savetxt(clip.with_suffix(".txt"), rows, "%d", ",")
        episode.draw(24).save(folder / f"photos/{number}.jpg")
        groups.append(f"{number}.jpg,{activity},100,50,540,340")
    (folder / "photos/groups.csv").write_text("\n".join(groups))
    for name, text in TINY.items():
        (folder / f"{name}.toml").write_text(text)
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_parse(page):
    for name, *arguments in commands(page):
        assert typer.main.get_command(app).commands[name].make_context(name, arguments)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if page != TUTORIAL], ids=lambda page: page.name
)
def test_the_commands_run(page, users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "user"))
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # pytest keeps its own Ctrl-C
    for arguments in commands(page):
        if NEEDS_MORE.search(" ".join(arguments)):
            continue
        if "--arch" in arguments:
            pytest.importorskip("tensorrt_rtx")
        if page.name != "README.md":
            arguments = [f"{one}.toml" if one in TINY else one for one in arguments]
        if arguments[0] == "train":
            shutil.rmtree(arguments[arguments.index("--out") + 1], ignore_errors=True)
        outputs = ("--out", "--render", "--plot", "--trace", "--output-dir")
        status = app(arguments, standalone_mode=False)
        assert not status or arguments[0] in ("calibrate", "verify"), arguments  # a verdict
        assert all(
            Path(arguments[n + 1]).exists() for n, one in enumerate(arguments) if one in outputs
        )
