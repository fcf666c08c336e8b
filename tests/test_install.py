"""A stranger's install, outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sites import RULE, SiteFile, camera

from servers import running, wait_until
from support import BUNDLE, records

ROOT = Path(__file__).parent.parent
LAYERS = ("api", "calibration", "cli", "export", "models", "runtime", "train")
pytestmark = pytest.mark.slow


def assert_runs(program, scene, call):
    found = records(call(program, "run", scene.video, "--boxes", scene.boxes, "--bundle", BUNDLE))
    assert [one["activity"] for one in found[3::5]] == ["gather", "queue", "walk", "scatter"]


def assert_watches(program, scene, folder, environment):
    folder.mkdir()
    site = SiteFile(folder, camera("gate", scene) + RULE)
    with running(program, "watch", site.path, port=site.port, cwd=folder, env=environment):
        (alarm,) = wait_until(lambda: [one for one in site.get("/alarms") if one["clip"]])
        assert alarm["activity"] == "queue"
        for path in ("/", f"/alarms/{alarm['id']}/snapshot", f"/alarms/{alarm['id']}/clip"):
            assert site.web.get(path).is_success, path


def test_a_wheel_and_a_git_url_each_run_and_watch_without_torch(scene, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def call(*command, cwd=tmp_path):
        return subprocess.check_output([*map(str, command)], cwd=cwd, env=environment, text=True)

    source = tmp_path / "source"
    for name in LAYERS:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        call("git", "-c", "user.name=test", "-c", "user.email=test@localhost", *step, cwd=source)
    call(sys.executable, "-m", "venv", "venv")
    python, groupact = tmp_path / "venv/bin/python", tmp_path / "venv/bin/groupact"
    call(python, "-m", "pip", "wheel", "-q", "--no-deps", source)
    for way, package in (
        ("wheel", f"{next(tmp_path.glob('*.whl'))}[cpu]"),
        ("git", f"groupact[cpu] @ git+file://localhost{source}"),
    ):
        call(python, "-m", "pip", "install", "-q", "--no-compile", package)
        assert_runs(groupact, scene, call)
        assert_watches(groupact, scene, tmp_path / way, environment)
        (installed,) = tmp_path.glob("venv/lib/*/site-packages")
        assert not {"torch", "onnx", "train", "runtime"} & {
            path.name for path in installed.iterdir()
        }
        shipped = {p.relative_to(installed / "groupact") for p in installed.glob("groupact/**/*")}
        assert {
            p.relative_to(source) for layer in LAYERS for p in (source / layer).rglob("*")
        } <= shipped
        call(python, "-m", "pip", "uninstall", "-qy", "groupact")
