import json
import shutil
import subprocess
import sys
import tracemalloc
from collections import defaultdict

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, numpy_helper

from figure_detector import write_detector
from groupact.calibration import cascade
from groupact.calibration.budget import Budget
from groupact.calibration.calibrate import calibrate
from groupact.calibration.footage import divided_footage, footage_for_gate
from groupact.calibration.int8 import to_integer
from groupact.calibration.ranges import RangeRecorder
from groupact.calibration.recording import record
from groupact.export.graphs import to_graph
from groupact.export.to_onnx import export_bundle
from groupact.models.i3d_streaming import StreamingI3D
from groupact.models.inference import inference_stages
from groupact.models.timm_backbone import TimmBackbone
from groupact.runtime import GroupactError, Recognizer
from groupact.runtime.backends.auxiliaries import AuxiliaryNetworks, backend_for
from groupact.runtime.backends.protocol import Logits
from groupact.runtime.backends.selection import open_backend
from groupact.runtime.bundle.reader import Bundle
from groupact.runtime.sources import open_source
from groupact.train import synthetic
from groupact.train.checkpoint import Model, load_checkpoint
from support import BUNDLE, RUN, groupact, refusal, unsettle, write_video

QUICK = {"windows": 12, "check_windows": 104}


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    synthetic.write_clips(folder, 140, seed=3)
    return folder


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory, footage):
    folder = shutil.copytree(BUNDLE, tmp_path_factory.mktemp("calibrated") / "bundle")
    return calibrate(Bundle(folder), footage, **QUICK)


def outcomes(bundle):
    return {
        form: [v.outcome for v in one.verdicts] for form, one in bundle.manifest.variants.items()
    }


def with_gain(tmp_path, gain, channels):
    """The stored flow branch, computing the same with some channels of one layer far larger."""
    model = load_checkpoint(RUN)
    changes = {"branches": {"flow": model.spec.branches["flow"]}, "fusion": {"flow": 1}}
    block = model.branches["flow"].backbone.network.layer1[0]
    with torch.no_grad():
        block.bn1.weight[channels] *= gain
        block.bn1.bias[channels] *= gain
        block.conv2.weight[:, channels] /= gain
    alone = Model(model.spec.model_copy(update=changes), {"flow": model.branches["flow"]})
    return export_bundle(alone, tmp_path / "planted")


def test_each_precision_passes_and_is_reported(calibrated):
    assert outcomes(calibrated) == {
        "fp32": [],
        "fp16": ["passed"],
        "int8": ["passed"],
        "uint8": ["passed"],
    }
    (verdict,) = calibrated.variant("uint8").verdicts
    assert (verdict.backend, verdict.hardware, verdict.windows) == ("onnxruntime", "CPU", 104)
    assert verdict.accuracy > 0.9 < verdict.reference_accuracy
    assert 0 < verdict.drift < 0.02


def test_auto_passes_over_a_precision_that_gets_the_probe_wrong(calibrated, tmp_path, caplog):
    folder = shutil.copytree(calibrated.folder, tmp_path / "bundle")
    manifest = json.loads((folder / "manifest.json").read_text())
    variant = manifest["variants"]["uint8"]
    variant["verdicts"][0]["milliseconds"] = 0.01
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert Recognizer(folder, backend="cpu").backend.precision == "int8"
    variant["graphs"]["rgb.head"] = variant["graphs"]["static.head"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert Recognizer(folder, backend="cpu").backend.precision == "fp32"
    assert "Not using int8" in caplog.text


def test_too_little_footage_proves_nothing(bundle_copy, scene, caplog):
    bundle = calibrate(Bundle(bundle_copy), scene.video, 4, method="entropy")
    assert outcomes(bundle)["uint8"] == outcomes(bundle)["fp16"] == ["unproven"]
    assert Recognizer(bundle_copy).backend.precision == "fp32"
    Recognizer(bundle_copy, precision="int8")
    assert "int8 has not passed the accuracy gate" in caplog.text


def test_black_frames_are_refused(bundle_copy, scene, tmp_path):
    write_video(tmp_path / "black.mp4", [np.zeros((360, 640, 3), np.uint8)] * 192)
    shutil.copy(scene.boxes, tmp_path / "black.txt")
    with pytest.raises(GroupactError, match="is blank"):
        calibrate(Bundle(bundle_copy), tmp_path / "black.mp4")
    assert Bundle(bundle_copy).manifest == Bundle(BUNDLE).manifest


@pytest.mark.slow
def test_ranges_from_a_nearly_black_still_scene_fail_the_gate(bundle_copy, tmp_path):
    synthetic.write_scene(tmp_path / "day.mp4", tmp_path / "day.txt", rounds=5, seed=2)
    dark = next(open_source(tmp_path / "day.mp4").frames()).pixels // 6
    write_video(tmp_path / "dark.mp4", [dark] * 12)
    boxes = np.loadtxt(tmp_path / "day.txt", delimiter=",")
    np.savetxt(tmp_path / "dark.txt", boxes[boxes[:, 0] <= 12], "%d", ",")
    rows = [f"dark.mp4,queue,night{n},train," for n in range(4)] + ["day.mp4,any,day,val,"]
    (tmp_path / "clips.csv").write_text("\n".join(["clip,activity,source,split,boxes", *rows]))
    result = groupact(
        "calibrate", bundle_copy, tmp_path / "clips.csv", "--check-windows", 100, status=1
    )
    assert "uint8 is not used unless it is named" in result.stdout
    assert outcomes(Bundle(bundle_copy))["uint8"] == ["failed"]
    assert Recognizer(bundle_copy).backend.precision == "fp32"


@pytest.mark.slow
def test_a_planted_outlier_layer_is_found_and_kept_in_float(footage, tmp_path):
    bundle = calibrate(with_gain(tmp_path, 3000, slice(0, 4)), footage, **QUICK)
    graph = onnx.load_from_string(bundle.graph("fp32", "flow.backbone")).graph
    biases = {t.name: abs(numpy_helper.to_array(t)).max() for t in graph.initializer}
    layers = [node for node in graph.node if node.op_type == "Conv"]
    loudest = max(range(len(layers)), key=lambda n: biases[layers[n].input[2]])
    for form in ("int8", "uint8"):
        assert outcomes(bundle)[form] == ["passed"]
        assert f"flow.backbone/{layers[loudest + 1].name}" in bundle.variant(form).kept
        assert len(bundle.variant(form).kept) <= 3


@pytest.mark.slow
def test_the_detector_is_int8_even_where_the_branches_cannot_be(footage, tmp_path):
    write_detector(tmp_path / "figures.onnx")
    model = load_checkpoint(RUN).with_detector(str(tmp_path / "figures.onnx"))
    changes = {"branches": {"flow": model.spec.branches["flow"]}, "fusion": {"flow": 1}}
    alone = Model(model.spec.model_copy(update=changes), {"flow": model.branches["flow"]})
    bundle = export_bundle(alone, tmp_path / "bundle")
    bundle = calibrate(bundle, footage, **QUICK, budget=Budget(drift=0))
    plain, integer = bundle.variant("fp32"), bundle.variant("uint8")
    assert outcomes(bundle)["uint8"] == ["passed"]
    assert set(integer.kept) == {"flow.backbone", "flow.head"}
    assert all(integer.graphs[name] == plain.graphs[name] for name in integer.kept)


@pytest.mark.slow
def test_a_detector_that_passed_is_int8_beside_unproven_branches(footage, tmp_path, caplog):
    write_detector(tmp_path / "figures.onnx")
    model = load_checkpoint(RUN).with_detector(str(tmp_path / "figures.onnx"))
    changes = {"branches": {"static": model.spec.branches["static"]}, "fusion": {"static": 1}}
    alone = Model(model.spec.model_copy(update=changes), {"static": model.branches["static"]})
    bundle = calibrate(export_bundle(alone, tmp_path / "bundle"), footage, 2, check_windows=24)
    assert outcomes(bundle)["uint8"] == ["unproven"]
    manifest = json.loads((bundle.folder / "manifest.json").read_text())
    variant = manifest["variants"]["uint8"]
    (verdict,) = variant["auxiliary_verdicts"]["detector"]
    assert verdict["outcome"] == "passed"

    def precisions(asked="auto"):
        (bundle.folder / "manifest.json").write_text(json.dumps(manifest))
        backend = open_backend(Bundle(bundle.folder), "cpu", asked)
        AuxiliaryNetworks(backend)["detector"]
        return backend.precision, backend_for(backend, "detector").precision

    verdict["milliseconds"] = 1e-6  # it has no convolution to gain on
    assert precisions() == ("fp32", "int8")
    assert precisions("fp32") == ("fp32", "fp32")
    variant["graphs"]["detector"] = variant["graphs"]["static.head"]
    precisions()
    assert "Not using int8 for the detector" in caplog.text
    verdict["outcome"] = "unproven"
    assert precisions() == ("fp32", "fp32")


def test_a_cascade_stops_above_the_first_answer_that_the_dear_branch_changes(monkeypatch):
    monkeypatch.setattr(cascade, "DEAR", ("rgb",))
    spec = Bundle(BUNDLE).spec

    def window(cheap, dear):
        rows = [np.log([p, *[(1 - p) / 3] * 3]) for p in (cheap, dear)]
        return {"flow": Logits(rows[0], None), "rgb": Logits(rows[1], None)}

    windows = [window(p, p) for p in (0.99, 0.98, 0.97, 0.96, 0.95, 0.9, 0.3)]
    windows.append({**window(0.6, 0.5), "rgb": Logits(np.log([0.01, 0.97, 0.01, 0.01]), None)})
    chosen = cascade.choose_cascade(spec, windows, Budget(drift=1))
    assert (chosen.dear, chosen.thresholds) == (("rgb",), {"gather": pytest.approx(0.9)})
    tries = [one.thresholds["gather"] for one in cascade.ever_stricter(chosen)]
    assert tries[:3] == pytest.approx([0.9, 0.95, 0.975])
    assert cascade.choose_cascade(spec, windows[3:], Budget(drift=1)) is None


@pytest.mark.slow
def test_a_cascade_is_kept_only_while_it_passes(bundle_copy, footage, monkeypatch):
    monkeypatch.setattr(cascade, "DEAR", ("static", "rgb"))
    options = {"windows": 32, "check_windows": 104}
    bundle = calibrate(Bundle(bundle_copy), footage, **options, budget=Budget(drift=0.9))
    verdict = bundle.manifest.cascade_verdict
    assert (bundle.spec.cascade.dear, verdict.outcome) == (("static", "rgb"), "passed")
    assert verdict.milliseconds < verdict.reference_milliseconds  # the same timings, less some
    assert bundle.variant("fp16").verdicts[0].drift == pytest.approx(verdict.drift, abs=0.01)
    chosen = bundle.spec.cascade
    monkeypatch.setattr("groupact.calibration.calibrate.choose_cascade", lambda *_: chosen)
    bundle = calibrate(bundle, footage, **options)
    assert bundle.spec.cascade != chosen
    if verdict := bundle.manifest.cascade_verdict:  # a stricter one
        assert verdict.drift <= Budget().drift
    monkeypatch.setattr(cascade, "STRICTER", (1,))
    bundle = calibrate(bundle, footage, **options)
    assert bundle.spec.cascade is bundle.manifest.cascade_verdict is None


@pytest.mark.slow
def test_a_planted_overflow_is_kept_out_of_fp16(footage, tmp_path):
    def largest_half(bundle):
        """ONNX Runtime would hide an overflow, so the FP32 graph gives the true values."""
        half = onnx.load_from_string(bundle.graph("fp16", "flow.backbone"))
        graphs = {
            n: onnx.load_from_string(bundle.graph("fp32", n))
            for n in bundle.manifest.networks("flow")
        }
        extremes = (
            record(bundle, graphs, footage_for_gate(footage, bundle.spec, 4, None))
            .networks["flow.backbone"]
            .extremes()
        )
        names = [n.output[0] for n in half.graph.node if n.output[0].endswith(".half")]
        return max(max(map(abs, extremes.get(n[:-5], (0,)))) for n in names)

    bundle = with_gain(tmp_path, 40_000, slice(None))
    assert largest_half(bundle) > 65504
    assert outcomes(bundle)["fp16"] == []
    bundle = calibrate(bundle, footage, **QUICK)
    assert largest_half(bundle) < 65504 / 4
    assert outcomes(bundle)["fp16"] == ["passed"]


@pytest.mark.slow
def test_the_verdict_is_earned_again_without_torch_or_onnx(calibrated, footage, scene, tmp_path):
    folder = shutil.copytree(calibrated.folder, tmp_path / "bundle")
    groupact("verify", folder, footage, "--backend", "torch", "--check-windows", 100)
    assert [v.backend for v in Bundle(folder).variant("fp16").verdicts] == ["onnxruntime", "torch"]
    program = "import sys; sys.modules.update(torch=None, onnx=None); import groupact.cli.__main__"
    command = [sys.executable, "-c", program, "verify", folder, footage, "--backend", "onnxruntime"]
    result = subprocess.run(
        [*command, "--drift", "0.001", "--json"], capture_output=True, text=True
    )
    rows = {
        (r["backend"], r["form"]): r["outcome"] for r in json.loads(result.stdout)["precisions"]
    }
    assert (result.returncode, rows["onnxruntime", "uint8"]) == (1, "failed")
    assert "too little to judge" in refusal("verify", folder, scene.video)


@pytest.mark.parametrize(("method", "limit"), [("minmax", (500, 500)), ("entropy", (2.4, 6))])
def test_a_method_clips_a_rare_outlier_or_keeps_it(method, limit):
    values = np.random.default_rng(0).normal(size=(40, 1, 10_000)).astype(np.float32)
    values[0, 0, 0] = 500
    graph = to_graph(torch.nn.ReLU(), (torch.zeros(1, 10_000),), ["x"], ["y"])
    recorders = RangeRecorder(graph, method), RangeRecorder(graph, "percentile")
    for one in values:
        assert [recorder({"x": one})["y"].min() for recorder in recorders] == [0, 0]
    assert limit[0] <= recorders[0].ranges()["y"][1] <= limit[1]
    assert recorders[1].ranges()["y"] == (0, pytest.approx(4.4, abs=0.5))


def test_memory_does_not_grow_with_the_footage(calibrated, footage):
    graphs = {
        n: onnx.load_from_string(calibrated.read(f))
        for n, f in calibrated.variant("fp32").graphs.items()
    }
    peaks = []
    for count in (4, 24):
        sample = footage_for_gate(footage, calibrated.spec, count, None)
        tracemalloc.start()
        assert record(calibrated, graphs, sample, "percentile").windows == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(
    ("build", "length"),
    [
        (lambda: TimmBackbone("resnet18", (16,), span=1, step=1, flow_limit=None), 1),
        (lambda: TimmBackbone("mobilenetv4_conv_small", (16,), span=1, step=1, flow_limit=None), 1),
        (lambda: StreamingI3D(None), 24),
    ],
    ids=["resnet", "mobilenet", "i3d"],
)
@pytest.mark.slow
def test_int8_runs_on_from_one_convolution_to_the_next(build, length):
    """TensorRT ends a convolution in INT8 if a Q follows, past what it fuses or moves a Q over."""
    passable = {"Relu", "Add", "MaxPool", "Concat", "Split", "Slice", "Pad", "Reshape"}
    frames = torch.randint(0, 256, (1, length, 3, 64, 64), dtype=torch.uint8)
    stage = inference_stages(unsettle(build()), frames)[-1]
    source = to_graph(stage.module, stage.inputs, ["x"], ["y"])
    (recorder := RangeRecorder(source))({"x": stage.inputs[0].numpy() + 1})
    nodes = to_integer(source, "int8", recorder.ranges()).graph.node
    makers = {name: node.op_type for node in nodes for name in node.output}
    readers = defaultdict(list)
    for node in nodes:
        for name in node.input:
            readers[name].append(node)

    def ends(node):
        if node.op_type not in passable | {"Conv"} or "y" in node.output:
            return {"y" if "y" in node.output else node.op_type}
        following = [one for name in node.output for one in readers[name]]
        return {
            end for one in following for end in ({"Conv"} if one.op_type == "Conv" else ends(one))
        }

    layers = [node for node in nodes if node.op_type == "Conv"]
    assert len(layers) > 10
    for layer in layers:
        assert [makers[name] for name in layer.input[:2]] == ["DequantizeLinear"] * 2
        assert ends(layer) <= {"QuantizeLinear", "y"}
    for node in nodes:
        if node.op_type == "Add":
            assert sorted(makers[name] for name in node.input) == ["Conv", "DequantizeLinear"]


@pytest.mark.parametrize(("precision", "drift"), [("fp16", 0.005), ("int8", 0.05)])
def test_scores_stay_near_fp32(calibrated, recognizer, scene, precision, drift):
    def scores(one):
        return np.array([[*d.scores.values()] for d in one.run(scene.video, boxes=scene.boxes)])

    found = scores(Recognizer(calibrated.folder, precision=precision))
    assert np.abs(found - scores(recognizer)).mean() < drift


def test_tensorrts_int8_is_symmetric_with_weights_by_channel_and_float_bias(calibrated):
    graph = onnx.load_from_string(calibrated.graph("int8", "flow.backbone")).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    makers = {node.output[0]: node for node in graph.node}
    convolutions = [node for node in graph.node if node.op_type == "Conv"]
    assert convolutions
    for activation, weight, bias in (node.input for node in convolutions):
        assert constants[bias].dtype == np.float32
        for name, scales in ((activation, 1), (weight, len(constants[bias]))):
            assert makers[name].op_type == "DequantizeLinear"
            scale, zero = (constants[n] for n in makers[name].input[1:])
            assert (scale.size, zero.dtype, zero.any()) == (scales, np.int8, False)


def test_fp16_keeps_box_arithmetic_in_fp32(calibrated):
    model = onnx.shape_inference.infer_shapes(
        onnx.load_from_string(calibrated.graph("fp16", "rgb.head"))
    )
    kinds = {value.name: value.type.tensor_type.elem_type for value in model.graph.value_info}

    def computed_in(operator):
        return {kinds[node.output[0]] for node in model.graph.node if node.op_type == operator}

    assert computed_in("Abs") == computed_in("Exp") == {TensorProto.FLOAT}
    assert computed_in("Tanh") == {TensorProto.FLOAT16}


def test_old_graphs_go(calibrated):
    listed = {"manifest.json", "sensitivity.png", *calibrated.manifest.checksums}
    assert {path.name for path in calibrated.folder.iterdir()} == listed


def test_the_gate_never_sees_what_set_the_ranges(calibrated, scene, clips):
    for data in (scene.video, clips):
        fitted, judged = (
            {one.window.key.pixels.tobytes() for one in part}
            for part in divided_footage([data], calibrated.spec, 8, 8, None)
        )
        assert fitted
        assert len(judged) > 4
        assert not fitted & judged
