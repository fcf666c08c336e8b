import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

from groupact.calibration.calibrate import calibrate
from groupact.calibration.footage import sample_windows
from groupact.runtime import Recognizer
from groupact.runtime.bundle import Bundle
from support import BUNDLE


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory, scene):
    folder = shutil.copytree(BUNDLE, tmp_path_factory.mktemp("calibrated") / "bundle")
    return calibrate(Bundle(folder), scene.video, windows=16)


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


def test_old_graphs_go_and_windows_are_spread_over_the_footage(calibrated, scene, clips):
    assert {p.name for p in calibrated.folder.iterdir()} == {
        "manifest.json",
        *calibrated.manifest.checksums,
    }
    keys = [window.key.index for window in sample_windows(scene.video, calibrated.spec.input, 4)]
    assert [scene.truth[key] for key in keys] == ["gather", "queue", "walk", "scatter"]
    assert len(list(sample_windows(clips, calibrated.spec.input, 5))) == 5
