import csv
import json
import shutil

import pytest
from PIL import Image

from groupact import api
from groupact.cli.main import app
from groupact.runtime import GroupactError
from groupact.train.plots import figure
from groupact.train.sheets import CAPTION_CELLS, shortened
from support import BUNDLE, FIXTURES, RUN


@pytest.fixture
def printed(capsys):
    def run(*arguments):
        assert not app([*map(str, arguments)], standalone_mode=False)
        return capsys.readouterr().out

    return run


def table(folder, scene, rows):
    lines = [f"{scene.video},{row}" for row in rows]
    (folder / "clips.csv").write_text("\n".join(["clip,activity,start,end,boxes", *lines]), "utf-8")
    return folder / "clips.csv"


def test_a_checkpoint_and_its_bundle_score_alike(clips):
    run, bundle = (api.evaluate(one, clips, split="all") for one in (RUN, BUNDLE))
    assert run["mca"] == run["mpca"] >= 0.8
    assert (run["clips"], run["split"], run["precision"]) == (12, "all", "fp32")
    assert run["confusion"] == bundle["confusion"]
    assert run["branches"].keys() == bundle["branches"].keys() == {"static", "rgb", "flow"}
    assert run | {"kind": "bundle"} == api.evaluate(BUNDLE, clips, split="all", precision="fp32")


def test_predictions_name_the_mistakes_and_the_clips_with_no_answer(tmp_path, scene, printed):
    (tmp_path / "early.txt").write_text("".join(scene.boxes.read_text().splitlines(True)[:40]))
    data = table(tmp_path, scene, ["gather,0.3,1.6,", "walk,2.2,3.5,", "walk,4.2,5.4,early.txt"])
    out = tmp_path / "out/p.csv"
    options = ("--split", "all", "--key-frames", 2, "--plot", tmp_path / "c.png")
    text = printed("evaluate", BUNDLE, data, "--predictions", out, *options)
    rows = list(csv.DictReader(out.read_text("utf-8").splitlines()))
    assert [(row["truth"], row["answer"], row["right"]) for row in rows] == [
        ("gather", "gather", "1"), ("walk", "queue", "0"), ("walk", "", "0"),
    ]  # fmt: skip
    assert float(rows[1]["flow.queue"]) > 0.5 < float(rows[1]["fused.queue"])
    assert float(rows[0]["people"]) >= 4 > float(rows[2]["people"])
    assert ["walk", "0", "1", "0", "0", "1"] in [line.split() for line in text.splitlines()]
    assert f"Wrote {tmp_path / 'out/p-mistakes.jpg'}" in text
    assert Image.open(tmp_path / "out/p-mistakes.jpg").width > 1000
    with pytest.raises(GroupactError, match="would be lost"):
        api.evaluate(BUNDLE, data, split="all", predictions=data)


def test_alarms_on_a_video_with_timed_labels(tmp_path, scene, printed):
    rows = ["gather,0,1.9,", "gather,1.92,3.8,", "walk,3.84,5.7,", "scatter,5.76,,"]
    command = ("evaluate", BUNDLE, table(tmp_path, scene, rows), "--events", "--hold", 0.3)
    report = json.loads(printed(*command, "--json", "--false-alarms", 3600))
    at_half = {name: one["thresholds"][2] for name, one in report["activities"].items()}
    assert (report["split"], at_half["walk"]["threshold"]) == ("all", 0.5)
    assert (at_half["walk"]["found"], at_half["walk"]["false_alarms"]) == (1, 0)
    assert 0.3 < at_half["walk"]["median_delay"] < 1.5
    assert at_half["queue"]["false_alarms"] == 1  # its stretch is labelled gather
    assert at_half["queue"]["false_alarms_per_hour"] == pytest.approx(3600 / 7.56)
    assert report["activities"]["walk"]["outcome"] == "met"
    assert "too short to tell" in printed(*command, "--plot", tmp_path / "alarms.png")
    assert (tmp_path / "alarms.png").stat().st_size > 10_000
    with pytest.raises(GroupactError, match="line 3: has no frame in its span"):
        api.evaluate_events(BUNDLE, table(tmp_path, scene, ["walk,0,2,", "queue,1:00,1:10,"]))


def test_explain_gives_the_runtimes_fused_scores(tmp_path, scene, recognizer):
    decision = list(recognizer.run(scene.video, boxes=scene.boxes))[2]
    scores = api.explain(
        RUN, scene.video, tmp_path / "a.png", boxes=scene.boxes, time=decision.time
    )
    assert scores == pytest.approx(decision.scores, abs=1e-3)
    with pytest.raises(GroupactError, match="no graphs to draw"):
        api.explain(FIXTURES / "format2/still/run", scene.video, tmp_path / "b.png")


def test_faults_in_the_data_are_found_before_any_people_are(tmp_path, scene, monkeypatch):
    monkeypatch.setattr("groupact.train.data.key_frames.key_frames_of", pytest.fail)
    (tmp_path / "bad.txt").write_text("1,1,2\n")
    with pytest.raises(GroupactError, match="line 3: 'dance' is not one of"):
        api.evaluate(BUNDLE, table(tmp_path, scene, ["walk,0,1,", "dance,1,2,"]), split="all")
    with pytest.raises(GroupactError, match=r"bad\.txt, line 1"):
        api.evaluate(BUNDLE, table(tmp_path, scene, ["walk,0,1,", "walk,1,2,bad.txt"]), split="all")
    with pytest.raises(GroupactError, match="too few for 5 folds"):
        api.crossvalidate(table(tmp_path, scene, ["walk,0,1,", "queue,1,2,"]), "demo")


def test_info_describes_a_run_and_a_bundle(printed, tmp_path):
    assert "gather, queue, scatter, walk" in printed("info", RUN)
    report = api.info(BUNDLE)
    assert (report["kind"], report["input"]["width"]) == ("bundle", 112)
    assert {"fp32", "fp16", "uint8"} <= {row["form"] for row in report["precisions"]}
    assert "112×64" in printed("info", BUNDLE)
    with pytest.raises(GroupactError, match="neither a finished run nor a bundle"):
        api.info(tmp_path)


def test_a_long_caption_keeps_its_ends():
    assert shortened("a" * 60 + "/clip7.mp4") == "a" * 23 + "…" + "a" * 13 + "/clip7.mp4"
    assert len(shortened("打" * 40)) <= CAPTION_CELLS // 2


def test_a_label_in_another_script_is_drawn_in_a_font_that_has_it(tmp_path):
    from groupact.runtime.base.fonts import font_for

    if not shutil.which("fc-list") or not font_for("打架和平"):
        pytest.skip("no font here has Chinese letters")
    for name in ("打架", "和平"):
        with figure(tmp_path / f"{name}.png", 2, 1) as drawn:
            drawn.add_subplot().set_xticks([0.5], [name])
    assert (tmp_path / "打架.png").read_bytes() != (tmp_path / "和平.png").read_bytes()
