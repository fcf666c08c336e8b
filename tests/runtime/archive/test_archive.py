import os
import shutil
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from groupact.runtime import Recognizer, run_archive
from support import BUNDLE, COMMAND, groupact, records, refusal


def archive(folder, scene, count):
    for number in range(count):
        (place := folder / f"day{number // 2}").mkdir(parents=True, exist_ok=True)
        shutil.copy(scene.video, place / f"{number % 2}.mp4")
        shutil.copy(scene.boxes, place / f"{number % 2}.txt")
    (folder / "day0/bad.MP4").write_bytes(b"not a video")
    return folder


def results(folder):
    return {path.relative_to(folder): path.read_text() for path in folder.rglob("*.jsonl")}


def test_it_goes_past_a_bad_file_and_does_only_what_is_new(scene, tmp_path):
    videos, out = archive(tmp_path / "videos", scene, 3), tmp_path / "out"
    options = ["--bundle", BUNDLE, "--boxes", videos, "--output-dir", out]
    assert "1 failed. The first" in (message := refusal("run", videos, *options))
    assert "bad.MP4: cannot be opened" in message
    found = {
        records(text)[0]["source"]: records(text)
        for path, text in results(out).items()
        if len(path.parts) == 1
    }
    assert set(found) == {str(videos / name) for name in ("day0/0.mp4", "day0/1.mp4", "day1/0.mp4")}
    expected = [one.scores for one in Recognizer(BUNDLE).run(scene.video, boxes=scene.boxes)]
    assert [one["scores"] for one in found[str(videos / "day1/0.mp4")]] == expected

    def again(hop=None):
        return run_archive([videos], out, BUNDLE, boxes=videos, hop=hop)[:2]

    assert again() == (0, 3)
    os.utime(videos / "day0/0.txt", (1, 1))
    next(out.glob("1.mp4.*.jsonl")).unlink()
    assert again() == (2, 1)
    assert again(hop=80) == (3, 0)


def test_without_an_output_folder_a_bad_file_stops_no_other(scene, detecting_bundle, tmp_path):
    videos = archive(tmp_path, scene, 1)
    (videos / "day0/0.mp4").rename(videos / "day0/last.mp4")
    result = groupact("run", videos, "--bundle", detecting_bundle, status=2)
    assert "bad.MP4" in result.stderr
    assert len(records(result.stdout)) == 22


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_one_processs_results(scene, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps it on the loopback address
    ray = pytest.importorskip("ray")
    videos, out = archive(tmp_path / "videos", scene, 12), tmp_path / "cluster"
    run_archive([videos], tmp_path / "alone", BUNDLE, boxes=videos)
    with ray.init(
        "local", num_cpus=4, include_dashboard=False, object_store_memory=10**8
    ) as cluster:
        options = ["--bundle", BUNDLE, "--boxes", videos, "--output-dir", out]
        command = [*COMMAND, "run", videos, *options, "--ray", cluster.address_info["gcs_address"]]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
            busy = []
            while not busy and run.poll() is None:
                time.sleep(0.05)
                if len(list(out.glob("*.jsonl"))) >= 4:
                    with suppress(psutil.NoSuchProcess):
                        ours = psutil.Process().children(recursive=True)
                        busy = [one for one in ours if one.name() == "ray::_work"]
            assert busy, run.stderr.read()
            busy[0].kill()
            assert "12 recordings done" in run.stderr.read()
    assert results(out) == results(tmp_path / "alone")


def test_a_video_found_in_a_folder_is_never_written_over(scene, tmp_path):
    video = shutil.copy(scene.video, tmp_path)
    options = ["--bundle", BUNDLE, "--boxes", scene.boxes, "--render", video]
    assert "is also an input" in refusal("run", tmp_path, *options)
