"""`train --from`, and the path from clips to a judged bundle as the manual gives it."""

import re
import shutil
from pathlib import Path

import pytest
import torch

from groupact import api
from groupact.runtime import GroupactError
from groupact.runtime.backends.precision import passed_precisions
from groupact.runtime.bundle.reader import Bundle
from groupact.train import synthetic
from groupact.train.checkpoint import load_checkpoint
from groupact.train.data.layouts import read_dataset
from groupact.train.warm_start import continued, keeps_classes
from support import RUN

DOCS = Path(__file__).parents[2] / "docs"
RECIPE = """base = "demo"
branches = ["flow"]
input = {height = 48, width = 80}
head = {embedding = 4, features = 32}
augment = {views = 2}
flow = {frozen = true, strides = [4], epochs = 30}
"""


def relabelled(folder, count, seed, labels):
    """Drawn clips of the activities in `labels`, under the names that it gives them."""
    synthetic.write_clips(folder, count, seed)
    rows = [line.split(" ", 2) for line in (folder / "1/annotations.txt").read_text().splitlines()]
    kept = [f"{key} {labels[name]} {rest}" for key, name, rest in rows if name in labels]
    (folder / "1/annotations.txt").write_text("\n".join(kept))
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """It knows queues from scattering, and has never seen a walk."""
    folder = tmp_path_factory.mktemp("trained")
    (folder / "small.toml").write_text(RECIPE)
    relabelled(folder / "my-clips", 280, 0, {"queue": "calm", "scatter": "panic"})
    api.train(folder / "my-clips", folder / "run", recipe=folder / "small.toml")
    return folder


def recalls(run, data):
    return {k: one["recall"] for k, one in api.evaluate(run, data, split="all")["classes"].items()}


@pytest.mark.slow
def test_a_few_false_alarms_of_one_class_cost_nothing_that_was_known(trained, tmp_path, caplog):
    walks = relabelled(tmp_path / "alarms", 32, 1, {"walk": "calm"})
    unseen = relabelled(tmp_path / "unseen", 40, 2, {"queue": "calm", "scatter": "panic"})
    assert recalls(trained / "run", walks)["calm"] < 0.5
    run = api.train(walks, tmp_path / "second", start=trained / "run")
    assert recalls(run, walks)["calm"] == 1
    assert min(recalls(run, unseen).values()) >= 0.9
    assert api.info(run)["data"] == [str(trained / "my-clips"), str(walks)]

    alone = shutil.copy(trained / "run/checkpoint.safetensors", tmp_path)
    run = api.train(walks, tmp_path / "third", start=alone)
    assert "only corrected" in caplog.text
    assert recalls(run, walks)["calm"] == 1
    assert min(recalls(run, unseen).values()) >= 0.9


def test_other_classes_keep_the_rows_that_they_share(tmp_path):
    earlier = load_checkpoint(RUN)
    data = read_dataset(relabelled(tmp_path, 2, 0, {"gather": "brawl", "queue": "Walk"}))
    model = continued(earlier, data, None)
    assert not keeps_classes(earlier.spec, data)
    assert model.spec.activities == ("brawl", "Walk")
    old, new = (one.branches["flow"].head for one in (earlier, model))
    assert torch.equal(new.embed.weight, old.embed.weight)
    assert torch.equal(new.activity.weight[1], old.activity.weight[3])


def test_what_cannot_be_learnt_is_refused(tmp_path):
    data = relabelled(tmp_path / "data", 1, 0, {"gather": "brawl"})
    with pytest.raises(GroupactError, match="Add clips of every activity"):
        api.train(data, tmp_path / "run", start=RUN)
    with pytest.raises(GroupactError, match="Name a recipe"):
        api.train(data, tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_the_manuals_calls_lead_to_a_bundle_whose_fp16_has_passed(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("my-clips", "small.toml"):
        Path(name).symlink_to(trained / name)

    def run(page):
        (program,) = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
        # The drawn clips are all in the training split.
        exec(program.replace('"edge"', '"small.toml"').replace('"test"', '"all"'), names := {})
        return names

    assert run("evaluation.md")["report"]["mpca"] >= 0.9
    run("export.md")
    forms = {"fp16": "fp16", "fp32": "fp32"}
    assert passed_precisions(Bundle("bundle").manifest, forms, "torch", "Orin") == ["fp16", "fp32"]
    assert "my-clips" not in Path("bundle/manifest.json").read_text()
    rows = run("calibration.md")["report"]["precisions"]
    assert {row["form"] for row in rows} == {"fp32", "fp16", "int8", "uint8"}
    assert {row["accuracy_split"] for row in rows} == {"train"}
