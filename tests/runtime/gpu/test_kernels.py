import av
import numpy as np
import pytest
import torch

from groupact.models.head import Head
from groupact.models.inference import inference_head
from groupact.models.part_graph import PartGraph
from groupact.runtime.bundle.settings import HeadSettings
from groupact.runtime.flow import FlowSettings, flow_planes
from groupact.runtime.frames.frame import Frame
from groupact.runtime.frames.resize import resize
from groupact.runtime.gpu.compiler import compile_kernels
from groupact.runtime.gpu.flow import DeviceFlow
from groupact.runtime.gpu.head import FusedHead
from groupact.runtime.gpu.pictures import Uploader
from groupact.runtime.people.actors import Slots
from groupact.runtime.sources.video import timed_frames
from host_device import HostDevice
from plain_flow import PLAIN_KERNELS, PlainFlow
from support import random_boxes, texture


def device_flow(device, previous, current, kind=DeviceFlow):
    queue = device.queue()
    solver = kind(device, *previous.shape, FlowSettings(), queue)
    pictures = [device.constant(np.stack([grey] * 3), queue) for grey in (previous, current)]
    return device.read(solver.solve(*pictures), queue)


def moving_patch(height, width):
    previous, current = texture(height, width), texture(height, width, (1.5, -1))
    patch = np.s_[height // 3 : height // 2 + 9, width // 4 : width // 2]
    previous[patch], current[patch] = (
        texture(height, width, seed=1)[patch],
        texture(height, width, (-4, 3), seed=1)[patch],
    )
    return previous, current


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
    queue = device.queue()
    *inputs, boxes, mask = (
        device.constant(np.asarray(a), queue) for a in (*maps, held.boxes[None], held.mask[None])
    )
    weights = {name: tensor.numpy() for name, tensor in head.state_dict().items()}
    fused = FusedHead(device, settings, weights, inputs, boxes, mask, queue)
    fused.enqueue()
    expected = head(maps, torch.tensor(held.boxes)[None], torch.tensor(held.mask)[None])
    return [device.read(one, queue) for one in fused.outputs.values()], [
        e.detach().numpy() for e in expected
    ]


@pytest.mark.parametrize(
    "size", [(33, 37), (75, 131), pytest.param((301, 404), marks=pytest.mark.slow)]
)
def test_flow_is_the_cpus(device, size):
    pair = moving_patch(*size)
    difference = np.linalg.norm(
        device_flow(device, *pair) - flow_planes(*pair, FlowSettings()), axis=0
    )
    assert difference.mean() < 0.002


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


@pytest.mark.parametrize(
    ("pixel_format", "colorspace", "color_range"),
    [(None, 0, 0), ("yuv420p", 1, 1), ("yuv420p", 5, 2), ("yuv420p", 2, 0), ("yuv444p", 1, 1)],
)
def test_conversion_and_resizing_are_the_cpus(device, pixel_format, colorspace, color_range):
    picture = np.dstack([texture(90, 150, seed=seed) for seed in range(3)])
    frame = Frame(0, 0, picture)
    if pixel_format:
        decoded = av.VideoFrame.from_ndarray(picture).reformat(format=pixel_format)
        decoded.colorspace, decoded.color_range = colorspace, color_range
        frame = next(timed_frames(iter([decoded]), 25))
    queue, planes = device.queue(), device.empty((3, 37, 70), np.uint8)
    uploader = Uploader(device, 37, 70, 2, queue)
    uploader.resize(frame, planes)
    difference = np.abs(device.read(planes, queue).astype(int) - resize(frame.pixels, 37, 70))
    is_converted_on_device = pixel_format == "yuv420p"  # FFmpeg's fast conversion rounds down
    assert difference.max() <= (3 if is_converted_on_device else 1)
    assert difference.mean() < (1.3 if is_converted_on_device else 0.01)


def test_the_benchmarks_peer_computes_the_same_flow(tmp_path):
    device, pair = HostDevice(tmp_path, PLAIN_KERNELS), moving_patch(50, 80)
    assert np.abs(device_flow(device, *pair, PlainFlow) - device_flow(device, *pair)).mean() < 1e-4


def test_no_result_depends_on_the_order_of_threads(host_device, monkeypatch):
    def results():
        return [
            device_flow(host_device, *moving_patch(50, 80)),
            *fused_and_reference(host_device, 6, 5)[0],
        ]

    forwards = results()
    monkeypatch.setattr(host_device, "backwards", True)
    assert all(map(np.array_equal, forwards, results()))


@pytest.mark.slow
@pytest.mark.parametrize("architecture", [75, 87, 89, 90, 120])
def test_every_kernel_compiles(architecture, host_device):
    cubin = compile_kernels(architecture, PLAIN_KERNELS)
    assert cubin.startswith(b"\x7fELF")
    assert all(f".text.{kernel}\0".encode() in cubin for kernel in host_device.kernels)
