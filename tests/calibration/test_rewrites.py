import numpy as np
import pytest
import torch
from onnx import numpy_helper

from groupact.calibration.equalise import equalise
from groupact.calibration.int8 import WEIGHT_LEVELS, to_integer
from groupact.calibration.ranges import RangeRecorder
from groupact.calibration.rounding import round_layers, with_layers
from groupact.export.graphs import to_graph
from groupact.models.i3d import I3D
from groupact.models.inference import inference_stages
from groupact.models.timm_backbone import TimmBackbone
from groupact.runtime.backends.host.sessions import CpuSession
from groupact.runtime.backends.probe import relative_error
from support import texture, unsettle

PICTURES = [
    np.stack([texture(64, 64, seed=3 * n + c) for c in range(3)])[None, None] for n in range(9)
]


def recorded(name):
    torch.manual_seed(0)
    backbone = (
        I3D(None) if name == "i3d" else TimmBackbone(name, (8, 16), span=1, step=1, flow_limit=None)
    )
    (stage,) = inference_stages(unsettle(backbone), torch.from_numpy(PICTURES[0]))
    graph = to_graph(stage.module, stage.inputs, ["x"], [f"y{n}" for n in range(stage.maps)])
    return graph, through(graph)


def through(graph):
    recorder = RangeRecorder(graph, patches=True)
    for picture in PICTURES[1:]:
        recorder({"x": picture})
    return recorder


def error(graph, reference):
    found, expected = (
        CpuSession(g.SerializeToString())({"x": PICTURES[0]}) for g in (graph, reference)
    )
    return max(relative_error(found[name], expected[name]) for name in expected)


@pytest.mark.parametrize(
    "name",
    [
        "test_resnet",
        "test_efficientnet",
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("i3d", "mobilenetv4_conv_small")),
    ],
)
def test_equalising_changes_no_output_and_levels_the_channels(name):
    graph, before = recorded(name)
    level = equalise(graph, before.peaks)
    assert error(level, graph) < 1e-5
    use = [
        np.mean([(p / p.max()).mean() for p in one.peaks.values()])
        for one in (before, through(level))
    ]
    assert use[1] > use[0]


@pytest.mark.parametrize("form", WEIGHT_LEVELS)
def test_rounding_together_beats_rounding_each_and_survives_the_quantiser(form):
    (graph, seen), levels = recorded("test_resnet"), WEIGHT_LEVELS[form]
    together = round_layers(graph, seen.patches, levels)
    constants = {t.name: numpy_helper.to_array(t) for t in graph.graph.initializer}
    layers, alone = [node for node in graph.graph.node if node.op_type == "Conv"], {}
    quantised = to_integer(with_layers(graph, together, ()), form, seen.ranges())
    integers = {t.name: numpy_helper.to_array(t) for t in quantised.graph.initializer}
    for node in layers:
        kernel, bias = (constants[name] for name in node.input[1:])
        step = abs(kernel).max(axis=(1, 2, 3), keepdims=True) / levels
        alone[node.name] = (kernel / step).round() * step, bias
        assert np.allclose(
            integers[f"{node.input[1]}_quantized"], together[node.name][0] / step, atol=1e-3
        )
    errors = [error(with_layers(graph, one, ()), graph) for one in (together, alone)]
    assert errors[0] < errors[1] / 1.5
