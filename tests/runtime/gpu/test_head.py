import numpy as np
import pytest
import torch

from groupact.models.head import Head
from groupact.models.inference import inference_head
from groupact.models.part_graph import PartGraph
from groupact.runtime.bundle.settings import HeadSettings
from groupact.runtime.gpu.head import FusedHead
from groupact.runtime.people.actors import Slots
from support import random_boxes


def fused_and_reference(
    device, slots, present, channels=(20, 13), actions=3, size=(9, 14), **changes
):
    settings = HeadSettings(**{"embedding": 8, "features": 20, "sides": True} | changes)
    torch.manual_seed(slots)
    switches = settings.model_dump(include={"intra", "visual", "location"})
    graph = PartGraph(sum(channels), 8, **switches)
    for name, weight in graph.named_parameters():
        weight.data *= sum(channels) ** 0.5 * 4 if name == "mutual" else 2
    shape = settings.model_dump(include={"parts", "features", "sides"})
    head = inference_head(Head(graph, **shape, activities=5, actions=actions))
    maps = [torch.randn(1, n, size[0] >> i, size[1] >> i).relu() for i, n in enumerate(channels)]
    held = Slots.holding(random_boxes(present) * 1.3 - 0.15, slots)
    stream = device.new_stream()
    *inputs, boxes, mask = (
        device.constant(np.asarray(a), stream) for a in (*maps, held.boxes[None], held.mask[None])
    )
    weights = {name: tensor.numpy() for name, tensor in head.state_dict().items()}
    fused = FusedHead(device, settings, weights, inputs, boxes, mask, stream)
    fused.enqueue()
    expected = head(maps, torch.tensor(held.boxes)[None], torch.tensor(held.mask)[None])
    return [device.read(one, stream) for one in fused.outputs.values()], [
        e.detach().numpy() for e in expected
    ]


@pytest.mark.parametrize(
    "case",
    [
        {"slots": 1, "present": 1, "parts": 2},
        {"slots": 12, "present": 7},
        {"slots": 64, "present": 64, "parts": 2, "channels": (32,)},
        {"slots": 5, "present": 4, "parts": 5, "sides": False},
        {"slots": 3, "present": 3, "parts": 4, "visual": False, "actions": 0},
        {"slots": 3, "present": 2, "parts": 1, "intra": False, "location": False},
        {"slots": 2, "present": 2, "parts": 7, "visual": False, "location": False},
        pytest.param(
            {
                "slots": 12,
                "present": 12,
                "channels": (288, 768),
                "size": (87, 157),
                "features": 256,
            },
            marks=pytest.mark.slow,
        ),
    ],
    ids=str,
)
def test_the_fused_head_is_the_pytorch_head(device, case):
    for found, expected in zip(*fused_and_reference(device, **case), strict=True):
        assert np.linalg.norm(found - expected) < 2e-3 * np.linalg.norm(expected)


def test_the_head_does_not_depend_on_the_order_of_threads(host_device, monkeypatch):
    forwards = fused_and_reference(host_device, 6, 5)[0]
    monkeypatch.setattr(host_device, "backwards", True)
    assert all(map(np.array_equal, forwards, fused_and_reference(host_device, 6, 5)[0]))
