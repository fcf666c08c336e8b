"""A full disk, a kill and a second process lose nothing, and leave nothing half-written."""

import os
import re
import resource
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from groupact.runtime import Recognizer
from groupact.runtime.base.cache import recall, store
from groupact.runtime.base.files import sweep_drafts
from support import BUNDLE, COMMAND, RUN, groupact, records

TINY = 'base = "demo"\nbranches = ["static"]\nstatic.epochs = 2'


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".draft" not in str(path))
    return {path: path.read_bytes() for path in paths}


def with_room_for(size):
    """A write past this size fails as on a full disk."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.fixture(params=["export", "calibrate", "build"])
def command(request, bundle_copy, scene):
    if request.param == "build":
        pytest.importorskip("tensorrt_rtx")
    return {
        "export": ["export", RUN, "--out", bundle_copy],
        "calibrate": [
            "calibrate",
            bundle_copy,
            scene.video,
            "--windows",
            "2",
            "--check-windows",
            "1",
        ],
        "build": ["build", bundle_copy, "--arch", "sm89"],
    }[request.param]


@pytest.mark.slow
def test_a_full_disk_leaves_the_bundle_as_it_was(command, bundle_copy, recognizer):
    before = contents(bundle_copy)
    result = groupact(*command, status=2, preexec_fn=with_room_for(10_000))
    assert "Free some space" in result.stderr
    assert contents(bundle_copy) == before
    assert not list(bundle_copy.parent.rglob("*.draft"))


@pytest.mark.slow
def test_a_kill_while_writing_leaves_a_whole_bundle(command, bundle_copy, tmp_path):
    before = contents(bundle_copy)
    with subprocess.Popen([*COMMAND, *command], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(
            files and re.search(r"\.draft|engines", folder)
            for folder, _, files in os.walk(tmp_path)
        ):
            time.sleep(0.0005)
        process.kill()
    assert process.returncode == -9
    assert before.items() <= contents(bundle_copy).items()
    assert Recognizer(bundle_copy).spec.trained
    for engine in bundle_copy.glob("engines/*.engine"):
        assert recall(engine.parent, engine.name.rsplit(".", 2)[0], "engine")


@pytest.mark.slow
def test_training_goes_on_after_a_full_disk(clips, tmp_path):
    (tmp_path / "tiny.toml").write_text(TINY)
    command = ["train", clips, "--recipe", tmp_path / "tiny.toml", "--out", tmp_path / "run"]
    assert (
        "Free some space" in groupact(*command, status=2, preexec_fn=with_room_for(50_000)).stderr
    )
    assert not list((tmp_path / "run").iterdir())
    groupact(*command)
    assert (tmp_path / "run/checkpoint.safetensors").exists()


def test_a_full_disk_leaves_only_whole_records(scene, recognizer, tmp_path):
    list(recognizer.run(scene.video, boxes=scene.boxes))  # so that no kernel is left to cache
    options = ["--bundle", BUNDLE, "--boxes", scene.boxes, "--output", tmp_path / "out.jsonl"]
    assert (
        "is full"
        in groupact("run", scene.video, *options, status=2, preexec_fn=with_room_for(3000)).stderr
    )
    assert len(records((tmp_path / "out.jsonl").read_text())) >= 2


def test_drafts_of_a_killed_process_go_after_a_day(tmp_path):
    old, fresh, other = (
        tmp_path / name for name in (".b[1].x.draft", ".b[1].y.draft", ".c.x.draft")
    )
    for folder in (old, fresh, other):
        folder.mkdir()
        os.utime(folder, None if folder is fresh else (1, 1))
    sweep_drafts(tmp_path / "b[1]")
    assert set(tmp_path.iterdir()) == {fresh, other}


def test_two_processes_fill_one_cache(tmp_path):
    keys = [str(n // 2) for n in range(200)]
    values = [key.encode() * 50_000 for key in keys]
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        stored = [
            pool.submit(store, tmp_path, k, "bin", v) for k, v in zip(keys, values, strict=True)
        ]
        while not all(one.done() for one in stored):
            assert all(
                recall(tmp_path, k, "bin") in (None, v) for k, v in zip(keys, values, strict=True)
            )
    assert len({one.result() for one in stored}) == len(list(tmp_path.iterdir())) == 100
    assert [recall(tmp_path, key, "bin") for key in keys] == values
