import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from groupact.runtime import GroupactError, Recognizer
from groupact.runtime.backends.probe import check_answers
from groupact.runtime.bundle.onnx_wire import is_self_contained
from groupact.runtime.bundle.reader import Bundle
from groupact.runtime.pipeline.fusion import fuse
from groupact.train.synthetic import Episode
from support import BUNDLE, FIXTURES

FORMAT_1 = FIXTURES / "format1/bundle"


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_a_bundle_of_format_1_opens_and_recognises(scene, precision):
    decisions = list(
        Recognizer(FORMAT_1, precision=precision, hop=24).run(scene.video, boxes=scene.boxes)
    )
    assert [one.activity for one in decisions[1::2]] == ["gather", "queue", "walk", "scatter"]


def test_every_file_of_format_1_matches_its_checksum():
    bundle = Bundle(FORMAT_1)
    assert all(bundle.read(name) for name in bundle.manifest.checksums)


def test_a_flipped_bit_and_a_missing_file_are_named(bundle_copy):
    graph = next(bundle_copy.glob("flow.backbone.fp32.*"))
    content = bytearray(graph.read_bytes())
    content[len(content) // 2] ^= 1
    graph.write_bytes(content)
    with pytest.raises(GroupactError, match=f"{graph.name}: is damaged"):
        Recognizer(bundle_copy, precision="fp32")
    graph.unlink()
    with pytest.raises(GroupactError, match=f"{graph.name}: is missing"):
        Recognizer(bundle_copy, precision="fp32")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format=99), "Upgrade groupact"),
        (lambda m: m.update(weights="../../secret"), "weights: String should match"),
        (lambda m: m["model"]["fusion"].pop("rgb"), "fusion weight"),
        (lambda m: m["variants"]["fp32"]["graphs"].pop("rgb.head"), "no fp32 graph for rgb.head"),
        (lambda m: m["model"]["input"].update(height=128), "does not fit"),
        (lambda m: m["model"]["activities"].pop(), "does not fit"),
    ],
)
def test_a_changed_manifest_is_refused(bundle_copy, change, message):
    edit_manifest(bundle_copy, change)
    with pytest.raises(GroupactError, match=message):
        Recognizer(bundle_copy)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_a_backend_that_gets_the_probe_wrong_is_refused(bundle_copy, precision):
    def swap(manifest):
        for variant in manifest["variants"].values():
            variant["graphs"]["rgb.head"] = variant["graphs"]["static.head"]

    edit_manifest(bundle_copy, swap)
    with pytest.raises(GroupactError, match=r"rgb\.\w+ of the probe wrong"):
        Recognizer(bundle_copy, precision=precision)


def test_rounding_does_not_refuse_a_model_that_is_unsure_of_the_probe(bundle_copy, monkeypatch):
    backend = Recognizer(bundle_copy, precision="int8").backend
    monkeypatch.setattr(backend.bundle, "tensors", lambda _: {"rgb.activity": np.array([0.3, 0.1])})
    check_answers({"rgb.activity": np.array([0.18, 0.2])}, backend, backend.bundle)
    with pytest.raises(GroupactError, match="of the probe wrong"):
        check_answers({"rgb.activity": np.array([-0.2, 0.6])}, backend, backend.bundle)


def test_fusion_is_the_weighted_mean_of_probabilities():
    logits = {"static": np.log([0.9, 0.1]) + 5, "rgb": np.log([0.3, 0.7])}
    assert fuse(logits, {"static": 1, "rgb": 2}) == pytest.approx([0.5, 0.5])


def test_the_cpu_runtime_loads_no_training_package(scene, tmp_path):
    shutil.copy(scene.boxes, tmp_path / "boxes.txt")
    program = (
        "import sys; from groupact.runtime import Recognizer\n"
        "recognizer = Recognizer(sys.argv[1], backend='cpu')\n"
        "list(recognizer.run(sys.argv[2], boxes='boxes.txt'))\n"
        "print(*{'torch', 'torchvision', 'onnx', 'timm'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, BUNDLE, scene.video]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == ""


@pytest.mark.parametrize("precision", ["auto", "fp32", "fp16", "int8"])
def test_a_streaming_bundle_of_format_2_answers_as_the_same_model_in_format_1(scene, precision):
    stored = Recognizer(FIXTURES / "format2/stream/bundle", precision=precision, hop=6)
    found = {one.frame: one.scores for one in stored.run(scene.video, boxes=scene.boxes)}
    expected = [
        one
        for one in Recognizer(FORMAT_1, precision="fp32").run(scene.video, boxes=scene.boxes)
        if one.frame % 48 == 24
    ]
    for one in expected:
        assert found[one.frame] == pytest.approx(
            one.scores, abs=1e-4 if precision == "fp32" else 0.1
        )
    assert [v.outcome for v in stored.bundle.variant("uint8").verdicts] == ["passed"]


@pytest.mark.parametrize("activity", ["queue", "gather"])
def test_a_still_image_bundle_of_format_2_recognises(activity):
    stored = Recognizer(FIXTURES / "format2/still/bundle")
    picture = np.array(Episode.random(activity, np.random.default_rng(99)).draw(24))
    assert [one.activity for one in stored.push(picture, 0)] == [activity]


def test_a_tensor_named_location_is_no_outside_file():
    onnx = pytest.importorskip("onnx")
    weight = onnx.numpy_helper.from_array(np.ones(3, np.float32), "location")

    def model():
        inner = onnx.helper.make_graph([], "inner", [], [], [weight])
        node = onnx.helper.make_node("If", ["location"], ["out"], then_branch=inner)
        return onnx.helper.make_model(onnx.helper.make_graph([node], "outer", [], []))

    assert is_self_contained(model().SerializeToString())
    assert not is_self_contained(model().SerializeToString()[:-40])
    onnx.external_data_helper.set_external_data(weight, "elsewhere")
    assert not is_self_contained(model().SerializeToString())
