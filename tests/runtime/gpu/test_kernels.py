import platform

import av
import numpy as np
import pytest

from groupact.runtime.flow import FlowSettings, flow_planes
from groupact.runtime.frames.frame import Frame
from groupact.runtime.frames.resize import resize
from groupact.runtime.gpu.compiler import compile_kernels
from groupact.runtime.gpu.flow import DeviceFlow
from groupact.runtime.gpu.pictures import Uploader
from groupact.runtime.sources.display import Display
from host_device import HostDevice, kernel_names
from plain_flow import PLAIN_KERNELS, PlainFlow
from support import texture


def device_flow(device, previous, current, kind=DeviceFlow, half=False):
    stream = device.new_stream()
    solver = kind(device, *previous.shape, FlowSettings(half=half), stream)
    pictures = [device.constant(np.stack([grey] * 3), stream) for grey in (previous, current)]
    return device.read(solver.solve(*pictures), stream)


def moving_patch(height, width):
    previous, current = texture(height, width), texture(height, width, (1.5, -1))
    patch = np.s_[height // 3 : height // 2 + 9, width // 4 : width // 2]
    previous[patch], current[patch] = (
        texture(height, width, seed=1)[patch],
        texture(height, width, (-4, 3), seed=1)[patch],
    )
    return previous, current


@pytest.mark.parametrize(
    "size", [(33, 37), (75, 131), pytest.param((301, 404), marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("half", [False, True])
def test_flow_is_the_cpus(device, size, half):
    pair = moving_patch(*size)
    difference = np.linalg.norm(
        device_flow(device, *pair, half=half) - flow_planes(*pair, FlowSettings(half=half)), axis=0
    )
    assert difference.mean() < 0.002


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
        frame = Display.of(decoded, None).frame(0, 0, decoded)
    stream, planes = device.new_stream(), device.empty((3, 37, 70), np.uint8)
    uploader = Uploader(device, 37, 70, 2, stream)
    uploader.resize(frame, planes)
    difference = np.abs(device.read(planes, stream).astype(int) - resize(frame.pixels, 37, 70))
    is_exact = pixel_format != "yuv420p" or platform.machine() == "x86_64"  # Arm's FFmpeg differs
    assert difference.max() <= (1 if is_exact else 3)  # a CPU with no FMA rounds some ties apart
    assert difference.mean() < (0.001 if is_exact else 2)


def test_the_benchmarks_peer_computes_the_same_flow(tmp_path):
    device, pair = HostDevice(tmp_path, PLAIN_KERNELS), moving_patch(50, 80)
    assert np.abs(device_flow(device, *pair, PlainFlow) - device_flow(device, *pair)).mean() < 1e-4


def test_flow_does_not_depend_on_the_order_of_threads(host_device, monkeypatch):
    forwards = device_flow(host_device, *moving_patch(50, 80))
    monkeypatch.setattr(host_device, "backwards", True)
    assert np.array_equal(forwards, device_flow(host_device, *moving_patch(50, 80)))


@pytest.mark.slow
@pytest.mark.parametrize("architecture", [75, 87, 89, 90, 120])
def test_every_kernel_compiles(architecture):
    cubin = compile_kernels(architecture, PLAIN_KERNELS)
    assert cubin.startswith(b"\x7fELF")
    assert all(f".text.{kernel}\0".encode() in cubin for kernel in kernel_names(PLAIN_KERNELS))
