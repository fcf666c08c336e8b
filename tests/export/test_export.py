import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from groupact.calibration.calibrate import calibrate
from groupact.export import to_onnx
from groupact.export.to_tensorrt import build_engines, trtexec_lines
from groupact.runtime import GroupactError, Recognizer
from groupact.runtime.backends.probe import relative_error, run_probe
from groupact.runtime.bundle.reader import Bundle
from groupact.runtime.people.actors import Slots
from groupact.train.checkpoint import Model, load_checkpoint, untrained_model
from groupact.train.evaluate import Eager
from groupact.train.recipe import load_recipe
from support import FIXTURES, RUN, random_boxes, unsettle


def recipe(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text)
    return load_recipe(tmp_path / "mine.toml")


def assert_equals_pytorch(model, bundle):
    backend = Recognizer(bundle.folder, backend="onnxruntime", precision="fp32").backend
    random = np.random.default_rng(1)
    for name in model.branches:
        shape = model.spec.input.shape(name)
        is_flow = name == "flow"
        frames = (
            random.normal(0, 12, shape).astype("f4")
            if is_flow
            else random.integers(0, 256, shape, "u1")
        )
        for count in (1, 7, 12):
            boxes = random_boxes(count, count)
            found = backend.run(name, frames, Slots.holding(boxes, 12)).logits
            expected = (
                Eager(model, torch.device("cpu"))
                .run(name, frames, Slots.holding(boxes, count))
                .logits
            )
            assert np.linalg.norm(found.activity - expected.activity) <= 1e-4 * np.linalg.norm(
                expected.activity
            )
            if model.spec.actions:
                error = np.linalg.norm(found.actions[:count] - expected.actions)
                assert error <= 1e-4 * np.linalg.norm(expected.actions)


@pytest.mark.slow
def test_the_papers_networks_equal_pytorch(tmp_path):
    small = recipe(
        tmp_path,
        """
        base = "volleyball"
        detector.model = "none"
        input = {height = 96, width = 130}
        head.features = 64
        """,
    )
    model = untrained_model(small)
    unsettle(model.modules())
    for branch in model.branches.values():
        branch.head.graphs.mutual.data *= 30
    bundle = to_onnx.export_bundle(model, tmp_path / "bundle")
    assert_equals_pytorch(model, bundle)
    for file in bundle.variant("fp32").graphs.values():
        graph = onnx.load(bundle.folder / file)
        assert [(o.domain, o.version) for o in graph.opset_import] == [("", 18)]
        assert not {"RoiAlign", "Resize", "BatchNormalization"} & {
            n.op_type for n in graph.graph.node
        }
        assert b"site-packages" not in bundle.read(file)


def test_one_branch_with_other_parts_no_actions_and_graphs_off(tmp_path, caplog):
    text = """
        base = "demo"
        branches = ["flow"]
        input.actors = 12
        head = {parts = 5, intra = false, visual = false}
    """
    model = Model.random(recipe(tmp_path, text).spec(("a", "b"), (), trained=False))
    assert_equals_pytorch(model, to_onnx.export_bundle(model, tmp_path / "bundle"))
    recognizer = Recognizer(tmp_path / "bundle", precision="fp16")
    recognizer.push(np.zeros((50, 50, 3), np.uint8), 0, [[1, 1, 20, 40]])
    (decision,) = recognizer.flush()
    assert (decision.untrained, decision.actors[0].action) == (True, None)
    assert "is untrained" in caplog.text


@pytest.mark.slow
def test_video_and_tracks_equal_pytorch_and_build_in_fp16(tmp_path):
    text = """
        base = "accurate"
        branches = ["video", "tracks"]
        detector.model = "none"
        input.actors = 12
        head = {parts = 1, embedding = 8, features = 8}
        video.backbone = "test_xclip"
        tracks = {backbone = "none", epochs = 1, batch_size = 1, learning_rate = 1}
    """
    model = untrained_model(recipe(tmp_path, text))
    model.branches["tracks"].head.graphs.gains.data.fill_(0.7)
    bundle = to_onnx.export_bundle(model, tmp_path / "bundle")
    assert_equals_pytorch(model, bundle)
    pytest.importorskip("tensorrt_rtx")
    assert len(build_engines(bundle, "fp16", "sm89")) == 3


def test_a_failed_check_leaves_the_old_bundle(tmp_path, bundle_copy):
    before = {path.name: path.read_bytes() for path in bundle_copy.iterdir()}
    model = untrained_model(recipe(tmp_path, 'base = "demo"\nbranches = ["static"]'))
    model.branches["static"].head.activity.bias.data[0] = torch.nan
    with pytest.raises(GroupactError, match="differs from PyTorch"):
        to_onnx.export_bundle(model, bundle_copy)
    assert {path.name: path.read_bytes() for path in bundle_copy.iterdir()} == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bundle", "mine.toml"]


def test_another_folder_is_never_replaced(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(GroupactError, match="not a readable bundle"):
        to_onnx.export_bundle(untrained_model(load_recipe("demo")), tmp_path)


@pytest.mark.slow
def test_the_script_exports_a_checkpoint_over_a_bundle(bundle_copy, scene, recognizer):
    (bundle_copy / "notes.txt").write_text("mine")
    subprocess.run([sys.executable, to_onnx.__file__, RUN, "--out", bundle_copy], check=True)
    listed = {"manifest.json", "notes.txt", *Bundle(bundle_copy).manifest.checksums}
    assert {path.name for path in bundle_copy.iterdir()} == listed
    runs = (
        one.run(scene.video, boxes=scene.boxes) for one in (Recognizer(bundle_copy), recognizer)
    )
    for new, old in zip(*runs, strict=True):
        assert new.scores == pytest.approx(old.scores, abs=1e-4)


def test_trtexec_lines_survive_a_shell(bundle_copy):
    folder = bundle_copy.rename(bundle_copy.with_name("a b; $(c)"))
    _, *lines = map(shlex.split, trtexec_lines(Bundle(folder), "int8"))
    assert len(lines) == len(Bundle(folder).variant("int8").graphs)
    for program, graph, *flags in lines:
        assert (program, "--stronglyTyped" in flags) == ("trtexec", True)
        assert Path(graph.removeprefix("--onnx=")).is_file()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["volleyball", "volleyball-stream", "edge"])
def test_tensorrt_builds_every_graph(name, tmp_path, scene):
    pytest.importorskip("tensorrt_rtx")
    small = {
        "input": {"height": 96, "width": 128},
        "detector": {"model": "none"},
        "head": {"features": 64},
    }
    plan = load_recipe(name, **small) if name == "volleyball-stream" else load_recipe(name)
    bundle = to_onnx.export_bundle(untrained_model(plan), tmp_path / name)
    if name != "volleyball":
        bundle = calibrate(bundle, scene.video, windows=2, check_windows=2)
    for precision in ("fp32", "fp16", "int8") if name != "volleyball" else ("fp32", "fp16"):
        engines = build_engines(bundle, precision, "sm89")
        assert len(engines) == len(bundle.files(precision)) >= 6
        assert all(engine.stat().st_size > 10_000 for engine in engines)
    with pytest.raises(GroupactError, match="not for sm87"):
        build_engines(bundle, "fp32", "sm_87")


@pytest.mark.parametrize("name", ["format1", "format2/stream", "format2/still", "format3"])
def test_a_stored_checkpoint_gives_its_bundles_probe(name):
    model, bundle = (
        load_checkpoint(FIXTURES / name / "run"),
        Bundle(FIXTURES / name / "bundle"),
    )
    found, expected = (
        run_probe(Eager(model, torch.device("cpu")), bundle),
        bundle.tensors(bundle.variant("fp32").expected),
    )
    assert found
    assert all(relative_error(values, expected[key]) < 1e-4 for key, values in found.items())
