import numpy as np
import pytest
import torch
from torch.nn import functional

from groupact.calibration.int8 import to_integer
from groupact.calibration.ranges import RangeRecorder
from groupact.calibration.state import MADE, READ, with_integer_state
from groupact.export.graphs import to_graph
from groupact.models.i3d_planar import channels_first, channels_last
from groupact.runtime.backends.host.sessions import CpuSession
from groupact.runtime.backends.probe import relative_error

FRAMES = np.random.default_rng(0).random((3, 1, 4, 8, 8), np.float32)


class Maker(torch.nn.Conv2d):
    def forward(self, frames):
        return channels_last(functional.max_pool2d(super().forward(frames).relu(), 2))


class Reader(torch.nn.Conv2d):
    def forward(self, steps):
        steps = steps.squeeze(0)
        largest = functional.max_pool2d(channels_first(steps.amax(0, keepdim=True)), 3, 1, 1)
        return torch.cat([super().forward(channels_first(steps)), self.other(largest)])


def through(maker, reader):
    state = np.stack([maker({"frames": one})[MADE] for one in FRAMES], axis=1)
    return state, reader({READ: state})[MADE]


@pytest.fixture(scope="module")
def stages():
    torch.manual_seed(0)
    (reader := Reader(8, 8, 1)).other = torch.nn.Conv2d(8, 8, 1)
    graphs = [
        to_graph(Maker(4, 8, 1), (torch.zeros(1, 4, 8, 8),), ["frames"], [MADE]),
        to_graph(reader, (torch.zeros(1, 3, 4, 4, 8),), [READ], [MADE]),
    ]
    recorders = [RangeRecorder(one) for one in graphs]
    return graphs, through(*recorders)[1], [one.ranges() for one in recorders]


def quantised(stages, kept=()):
    graphs, _, ranges = stages
    return {
        name: to_integer(graph, "uint8", seen, layers, {port: ranges[0][MADE]}).SerializeToString()
        for name, graph, seen, port, layers in zip(
            "ab", graphs, ranges, (MADE, READ), ((), kept), strict=True
        )
    }


def test_integer_state_changes_no_result(stages):
    apart = quantised(stages)
    wide, expected = through(*map(CpuSession, apart.values()))
    narrow, found = through(*map(CpuSession, with_integer_state(apart, "ab").values()))
    assert (wide.dtype, narrow.dtype) == (np.float32, np.uint8)
    assert relative_error(found, expected) < 1e-6 < relative_error(found, stages[1]) < 0.03


def test_state_that_a_float_layer_reads_stays_float(stages):
    first = next(node.name for node in stages[0][1].graph.node if node.op_type == "Conv")
    assert with_integer_state(quantised(stages, [first]), "ab") == {}
