import json
import re
import shutil
import subprocess
import sys

import pytest

from groupact.runtime import Recognizer
from groupact.runtime.watch.site import read_site
from groupact.train.incidents import alarms_of
from support import BUNDLE, groupact, records, refusal


def test_run_writes_only_records_to_standard_output(scene):
    found = records(groupact("run", scene.video, "--bundle", BUNDLE, "--boxes", scene.boxes).stdout)
    record = found[2]
    assert (record["source"], record["frame"], record["time"]) == (str(scene.video), 18, 0.72)
    assert (
        record["confidence"] == record["scores"][record["activity"]] == record["scores"]["gather"]
    )
    assert sum(record["scores"].values()) == pytest.approx(1, abs=1e-4)
    _, person, x, y, width, height = next(
        map(int, line.split(",")[:6])
        for line in scene.boxes.read_text().splitlines()
        if line.startswith("19,")
    )
    assert record["actors"][0] | {"confidence": 0} == {
        "id": person, "box": [x, y, x + width, y + height], "action": "moving", "confidence": 0,
    }  # fmt: skip


def test_bad_input_gets_one_message_and_loses_nothing(scene, tmp_path, bundle_copy):
    kept, bad = tmp_path / "kept.jsonl", tmp_path / "bad.txt"
    kept.write_text("earlier\n")
    bad.write_text("1,1,2\n")
    video = shutil.copy(scene.video, tmp_path / "video.mp4")
    (tmp_path / "cut.mp4").write_bytes(video.read_bytes()[:40_000])
    (bundle_copy / "manifest.json").write_text("{")

    def run(
        source=video, bundle=BUNDLE, boxes=scene.boxes, output=kept, render=tmp_path / "out.mp4"
    ):
        return refusal(
            "run",
            source,
            "--bundle",
            bundle,
            "--boxes",
            boxes,
            "--output",
            output,
            "--render",
            render,
        )

    assert "gone.mp4: no such file" in run(source=tmp_path / "gone.mp4")
    assert "bad.txt, line 1" in run(boxes=bad)
    assert "manifest.json: is damaged" in run(bundle=bundle_copy)
    assert "also an input" in run(render=video)
    assert "cut.mp4: cannot be opened" in run(
        source=tmp_path / "cut.mp4", output=tmp_path / "part.jsonl"
    )
    assert kept.read_text() == "earlier\n"
    assert video.read_bytes() == scene.video.read_bytes()
    assert not list(tmp_path.glob("*out.mp4*"))


def test_help_loads_no_heavy_package():
    program = "import sys, groupact.cli.main; print(*{'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


def test_help_cuts_no_summary_short():
    lines = (
        groupact("--help").stdout.partition("Commands:")[2].strip().split("\n\n")[0].splitlines()
    )
    assert len(lines) == 18
    assert not any(line.endswith("...") for line in lines)


def test_run_without_a_bundle_says_what_to_do(scene):
    assert "--bundle starter" in refusal("run", scene.video)


@pytest.mark.slow
def test_the_demo_learns_motion(tmp_path):
    printed = groupact("demo", "--out", tmp_path).stdout
    assert "synthetic" in printed
    accuracies = [float(value) for value in re.findall(r"([\d.]+)%", printed)]
    assert len(accuracies) == 2
    assert min(accuracies) >= 90  # a still picture allows 50
    assert f"groupact watch {tmp_path / 'site.toml'}" in printed
    assert (tmp_path / "annotated.mp4").stat().st_size > 100_000
    watched = [*read_site(tmp_path / "site.toml").rules("plaza").items()]
    recognizer = Recognizer(tmp_path / "bundle")
    decisions = recognizer.run(tmp_path / "scene.mp4", boxes=tmp_path / "scene.txt")
    assert alarms_of(decisions, watched)[watched[0]]


def test_inspect_lists_every_fault_and_still_draws_the_rest(clips, tmp_path):
    data = shutil.copytree(clips, tmp_path / "data")
    lines = (data / "1/annotations.txt").read_text().splitlines()
    lines[1], lines[2] = lines[1] + " 5", "300.jpg $x^{ 900 900 5 5 moving"
    (data / "1/annotations.txt").write_text("\n".join(lines))
    (data / "1/400/400.jpg").write_text("no picture")
    (data / "1/500/499.jpg").unlink()
    printed = groupact("inspect", data, "--sheet", tmp_path / "sheet.png", status=2).stdout
    for fault in (
        "line 2: is not a whole",
        "line 3: no box lies",
        "400.jpg: is not a readable",
        "line 5:",
    ):
        assert fault in printed
    assert "3 faults; 1 clips lack frames" in printed
    assert (tmp_path / "sheet.png").stat().st_size > 100_000


@pytest.mark.slow
def test_own_clips_with_no_boxes_train_score_and_explain(detecting_bundle, scene, tmp_path):
    spans = [
        f"{scene.video},{scene.truth[48 * n]},{1.92 * n + 0.3:.2f},{1.92 * n + 1.6:.2f},train"
        for n in range(4)
    ]
    (tmp_path / "clips.csv").write_text("\n".join(["clip,activity,start,end,split", *spans]))
    (tmp_path / "r.toml").write_text(
        f'base = "demo"\nbranches = ["flow"]\nflow = {{batch_size = 4, frozen = true}}\n'
        f'detector.model = "{detecting_bundle.parent / "figures.onnx"}"'
    )
    groupact("train", tmp_path, "--recipe", tmp_path / "r.toml", "--out", tmp_path / "run")
    options = ("--split", "train", "--json", "--plot", tmp_path / "confusion.png")
    report = json.loads(groupact("evaluate", tmp_path / "run", tmp_path, *options).stdout)
    assert (report["mca"], report["action_accuracy"], report["clips"]) == (1, None, 4)
    groupact("explain", tmp_path / "run", scene.video, "--time", 5, "--out", tmp_path / "why.png")
    assert all((tmp_path / name).stat().st_size > 10_000 for name in ("confusion.png", "why.png"))
