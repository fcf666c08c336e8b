import copy
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from groupact.runtime import GroupactError
from groupact.runtime.flow import tvl1
from groupact.train import samples as samples_module
from groupact.train.augment import View, apply_view, view_of_tracks
from groupact.train.checkpoint import load_checkpoint
from groupact.train.data.clips import mirrored_labels
from groupact.train.data.layouts import read_dataset
from groupact.train.data.volleyball import ACTIVITIES
from groupact.train.experiments import ablations, bootstrap, cross_validate
from groupact.train.fitting import Fitting, predict
from groupact.train.loop import fit, samples_for, start_model
from groupact.train.metrics import NO_ANSWER, measure
from groupact.train.recipe import load_recipe
from servers import free_port, running
from support import COMMAND, groupact, texture

SMALL = """
base = "demo"
branches = ["static", "flow"]
input = {height = 48, width = 64}
augment = {zoom = 1.2, speed = 1.2, views = 3, dropout = 0.2}
static = {epochs = 3, batch_size = 5, learning_rate = 1e-4, frozen = true}
flow = {epochs = 3, batch_size = 5, learning_rate = 1e-4}
"""


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "small.toml").write_text(SMALL)
    return load_recipe(tmp_path / "small.toml")


def weights(run):
    return load_checkpoint(run).modules().state_dict()


@pytest.mark.parametrize(
    "view", [View(mirror=True), View(zoom=1.4, anchor=(0.1, 0.9)), View(True, 0.8)]
)
def test_a_view_of_the_flow_is_the_flow_of_the_view(view):
    pictures = torch.tensor(np.stack([texture(120, 160), texture(120, 160, (3, -2))]))[:, None]
    pictures.clamp_(max=250)[:, :, 40:70, 30:50] = 255
    boxes, mask = torch.tensor([[30 / 160, 40 / 120, 50 / 160, 70 / 120]]), torch.ones(1)
    field, _ = apply_view(
        view, torch.tensor([3.0, -2]).reshape(1, 2, 1, 1).expand(1, 2, 120, 160), boxes, mask
    )
    seen, moved = apply_view(view, pictures, boxes, mask)
    measured = tvl1(seen[0, 0].numpy(), seen[1, 0].numpy())[30:90, 30:130]
    assert np.median(measured, axis=(0, 1)) == pytest.approx(field[0, :, 60, 80].numpy(), abs=0.15)
    rows, columns = np.nonzero((seen[:, 0] == 255).all(dim=0).numpy())
    white = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert (moved[0].numpy() * (160, 120, 160, 120)) == pytest.approx(white, abs=1.5)


def test_a_mirror_swaps_sides():
    assert [ACTIVITIES[i] for i in mirrored_labels(ACTIVITIES)[:4]] == [
        "l_set",
        "l-spike",
        "l-pass",
        "l_winpoint",
    ]
    assert mirrored_labels(["Turn left", "turn-right", "walk", "left hook"]) == [1, 0, 2, -1]


def test_cached_features_give_the_whole_networks_logits(clips, recipe):
    data = read_dataset(clips)
    model = start_model(data, recipe)
    backbone = copy.deepcopy(model.branches["static"].backbone.network.state_dict())
    fit(model, recipe, data.clips, [])
    torch.testing.assert_close(model.branches["static"].backbone.network.state_dict(), backbone)
    cached, _ = predict(
        model.branches["static"], samples_for(model, "static", recipe, data.clips), 4
    )
    whole = samples_module.Samples(data.clips, model.spec, "static", recipe.augment)
    torch.testing.assert_close(
        cached, predict(model.branches["static"], whole, 4)[0], atol=1e-3, rtol=0
    )


def test_features_are_shared_by_recipes_that_show_a_branch_the_same(
    clips, recipe, tmp_path, monkeypatch
):
    monkeypatch.setenv("GROUPACT_CACHE", str(tmp_path / "cache"))
    data = read_dataset(clips)

    def parts_and_files(**changes):
        other = load_recipe(tmp_path / "small.toml", branches=["static"], **changes)
        features = samples_for(start_model(data, other), "static", other, data.clips[:1])
        return features[0, None].inputs, len(list(tmp_path.glob("cache/features/*/*")))

    exact, files = parts_and_files()
    assert parts_and_files(input={"before": 9, "after": 9})[1] == files
    assert parts_and_files(input={"width": 96})[1] == 2 * files
    rounded, more = parts_and_files(static={"bfloat16": True})
    assert more == 3 * files
    assert 0 < (rounded - exact).norm() < 0.05 * exact.norm()


def test_workers_and_the_flow_cache_change_nothing(clips, recipe, tmp_path, monkeypatch):
    data, results = read_dataset(clips), []
    for limit in (samples_module.MEMORY_BYTES, 0):
        monkeypatch.setattr(samples_module, "MEMORY_BYTES", limit)
        (run := tmp_path / str(limit)).mkdir()
        fit(model := start_model(data, recipe), recipe, data.clips, [], run)
        results.append(model.modules().state_dict())
    assert len(list((run / "flow-cache").iterdir())) == 12
    torch.testing.assert_close(*results, atol=0, rtol=0)


def test_the_best_epoch_on_validation_is_kept(clips, recipe, monkeypatch):
    data, states, real = read_dataset(clips), [], Fitting.run_epoch

    def with_known_accuracy(fitting, epoch):
        result = real(fitting, epoch)
        assert 0 <= result.validation_accuracy <= 1
        states.append(copy.deepcopy(fitting.module.state_dict()))
        return result._replace(validation_accuracy=(0.2, 0.9, 0.5)[epoch])

    monkeypatch.setattr(Fitting, "run_epoch", with_known_accuracy)
    fit(model := start_model(data, recipe), recipe, data.clips[:8], data.clips[8:])
    torch.testing.assert_close(model.branches["flow"].state_dict(), states[-2], atol=0, rtol=0)


def test_i3d_never_starts_from_random_weights_unasked(clips, tmp_path):
    (tmp_path / "a.toml").write_text('base = "demo"\nrgb = {backbone = "i3d", weights = "hub"}')
    with pytest.raises(GroupactError, match=r'rgb_imagenet\.pt.*"random"'):
        start_model(read_dataset(clips), load_recipe(tmp_path / "a.toml"))


def test_metrics_by_hand():
    truth, chosen = np.array([0, 0, 0, 1, 2, 2]), np.array([0, 1, 0, 1, NO_ANSWER, 2])
    report = measure(chosen, truth, "abcd")
    assert (report["mca"], report["mpca"]) == pytest.approx((4 / 6, (2 / 3 + 1 + 1 / 2) / 3))
    assert report["classes"]["b"] == pytest.approx(
        {"precision": 0.5, "recall": 1, "f1": 2 / 3, "clips": 1}
    )
    assert measure(chosen, truth, "abcd", merged=[0, 1])["mpca"] == pytest.approx(0.75)


def test_intervals_widen_when_clips_share_a_source():
    right, truth = np.repeat([1.0, 0, 1, 1, 1, 0, 1, 1], 10), np.tile([0, 1], 40)
    apart, together = (bootstrap(right, truth, np.arange(80) // n) for n in (1, 10))
    assert apart.value == together.value == 0.75
    assert together.low < apart.low < 0.75 < apart.high < together.high


def test_folds_never_train_on_a_source_that_they_score(clips, recipe, monkeypatch):
    from dataclasses import replace

    from groupact.train import experiments

    data, trained = read_dataset(clips), []
    data = replace(
        data, clips=tuple(replace(c, origin=str(n // 4)) for n, c in enumerate(data.clips))
    )
    monkeypatch.setattr(
        experiments, "fit", lambda *a: trained.append({c.origin for c in a[2]}) or fit(*a)
    )
    outcome = cross_validate(data, recipe, folds=3, repeats=1)
    assert sorted(map(sorted, trained)) == [["0", "1"], ["0", "2"], ["1", "2"]]
    assert outcome.answers("fused").shape == (1, 12)
    assert len(list(ablations(load_recipe("volleyball")))) == 6 + 3


@pytest.mark.slow
def test_a_killed_and_resumed_run_equals_an_unbroken_one(clips, tmp_path):
    (tmp_path / "r.toml").write_text(SMALL.replace("flow = {epochs = 3", "flow = {epochs = 60"))
    arguments = ["train", clips, "--recipe", tmp_path / "r.toml", "--out"]
    groupact(*arguments, tmp_path / "whole")
    with running(
        *COMMAND, *arguments, tmp_path / "broken", stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if line.startswith("flow epoch 30/"))
    assert not (tmp_path / "broken" / "checkpoint.safetensors").exists()
    (tmp_path / "other.toml").write_text(SMALL)
    other = groupact(
        "train", clips, "--recipe", tmp_path / "other.toml", "--out", tmp_path / "broken", status=2
    )
    assert "unfinished run of another recipe" in other.stderr
    assert "Resuming flow after epoch" in groupact(*arguments, tmp_path / "broken").stderr
    torch.testing.assert_close(
        weights(tmp_path / "broken"), weights(tmp_path / "whole"), atol=0, rtol=0
    )
    assert sorted(p.name for p in (tmp_path / "broken").iterdir() if p.name[0] != ".") == [
        "checkpoint.safetensors", "curves.png", "data.json", "history.json",
    ]  # fmt: skip
    assert (
        "already holds a trained model" in groupact(*arguments, tmp_path / "whole", status=2).stderr
    )


@pytest.mark.slow
def test_two_processes_match_one(clips, recipe, tmp_path):
    arguments = ["train", str(clips), "--recipe", str(tmp_path / "small.toml"), "--out"]
    groupact(*arguments, tmp_path / "one")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "-m", "groupact.cli"]
    subprocess.run(
        [*launcher, *arguments, tmp_path / "two"],
        check=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )
    losses = [
        [
            epoch["loss"]
            for rows in json.loads((tmp_path / run / "history.json").read_text())["epochs"].values()
            for epoch in rows
        ]
        for run in ("one", "two")
    ]
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)
    start = start_model(read_dataset(clips), recipe).modules()
    one, two = weights(tmp_path / "one"), weights(tmp_path / "two")
    moved, apart = (
        torch.cat(
            [(one[name] - other[name]).flatten() for name, _ in start.named_parameters()]
        ).norm()
        for other in (start.state_dict(), two)
    )
    assert apart < 0.01 * moved


def test_the_flow_cache_is_not_shared_between_settings(clips, recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(samples_module, "MEMORY_BYTES", 0)
    data, fields = read_dataset(clips), []
    for iterations in (1, 10):
        plan = load_recipe(tmp_path / "small.toml", input={"flow": {"iterations": iterations}})
        samples = samples_for(start_model(data, plan), "flow", plan, data.clips[:1], tmp_path)
        fields.append(samples[0, None].inputs)
    assert not torch.equal(*fields)


def test_a_view_of_tracks_turns_their_motion_too():
    boxes, mask = torch.tensor([[0.1, 0.2, 0.3, 0.6], [0, 0, 0, 0]]), torch.tensor([1.0, 0])
    view = View(mirror=True, zoom=0.5, anchor=(0, 0))
    motion, moved = view_of_tracks(view, torch.tensor([[0.2, 0.4], [0, 0]]), boxes, mask, 0 * boxes)
    torch.testing.assert_close(motion, torch.tensor([[-0.1, 0.2], [0, 0]]))
    torch.testing.assert_close(moved, torch.tensor([[0.85, 0.1, 0.95, 0.3], [0, 0, 0, 0]]))


@pytest.mark.slow
def test_tracks_learn_volleyball_from_labels_alone(real_data):
    data = read_dataset(real_data / "volleyball").checked(frames=False)
    outcome = cross_validate(data, load_recipe("tracks", tracks={"epochs": 3}), folds=1, repeats=1)
    assert len(outcome.clips) == 1337
    assert outcome.accuracy("fused").value > 0.45  # chance is 0.125
