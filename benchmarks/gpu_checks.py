"""The timings of `gpu.py`. Each runs in its own process and prints figures as JSON lines."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from groupact.export.parity import make_probe
from groupact.export.to_onnx import export_bundle
from groupact.models.inference import inference_head
from groupact.runtime import Recognizer
from groupact.runtime.backends.device.backend import DeviceBackend
from groupact.runtime.backends.probe import probe_frames, probe_slots
from groupact.runtime.backends.selection import gpu_backends, open_backend
from groupact.runtime.gpu.cuda import CudaDevice
from groupact.runtime.gpu.device import Buffer
from groupact.runtime.gpu.flow import DeviceFlow
from groupact.runtime.gpu.head import FusedHead
from groupact.train.checkpoint import untrained_model
from groupact.train.recipe import load_recipe
from groupact.train.synthetic import Episode
from plain_flow import PLAIN_KERNELS, PlainFlow

HOP = 5
RECIPE = load_recipe("volleyball")
SETTINGS = RECIPE.input
PROBE = make_probe(SETTINGS)


def report(name: str, value: float, unit: str, target: str = "") -> None:
    print(
        json.dumps({"figure": name, "value": round(value, 4), "unit": unit, "target": target}),
        flush=True,
    )


def mean_ms(enqueue: Callable[[], object], repeats: int = 200) -> float:
    """The mean over back-to-back runs, with one wait for the whole GPU at each end."""
    for _ in range(3):
        enqueue()
    torch.cuda.synchronize()
    started = time.perf_counter()
    for _ in range(repeats):
        enqueue()
    torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - started) / repeats


def floor_ms(operations: float, moved_bytes: float) -> float:
    """The least time that this GPU's measured FP16 rate and bandwidth allow."""
    square = torch.ones(4096, 4096, dtype=torch.half, device="cuda")
    block = torch.empty(1 << 28, dtype=torch.uint8, device="cuda")
    computing = operations * mean_ms(lambda: square @ square, 20) / (2 * 4096**3)
    return max(computing, moved_bytes * mean_ms(block.clone, 20) / (2 * block.numel()))


def count_operations(work: Callable[[], object]) -> int:
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def in_half(module: Callable[..., object], *inputs: object) -> object:
    with torch.autocast("cuda", torch.half, cache_enabled=False):
        return module(*inputs)


def as_graph(work: Callable[[], object]) -> Callable[[], None]:
    mean_ms(work, 1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph.replay


def shared(tensor: torch.Tensor) -> Buffer:
    return Buffer(tensor.data_ptr(), tuple(tensor.shape), tensor[:0].cpu().numpy().dtype, tensor)


def slots() -> list[torch.Tensor]:
    return [torch.tensor(PROBE[name], device="cuda")[None] for name in ("boxes", "mask")]


def pictures() -> list[np.ndarray]:
    episode = Episode.random("scatter", np.random.default_rng(0))
    return [np.array(episode.draw(n).resize((SETTINGS.width, SETTINGS.height))) for n in range(20)]


def head(_: Path) -> None:
    plain = untrained_model(RECIPE).branches["static"].head
    weights = {name: t.numpy() for name, t in inference_head(plain).state_dict().items()}
    maps = [torch.rand(1, *shape, device="cuda") for shape in ((288, 87, 157), (768, 43, 78))]
    boxes, mask = slots()
    torch.cuda.synchronize()
    device = CudaDevice()
    with device.active():
        inputs = [shared(one) for one in maps]
        fused = FusedHead(
            device, RECIPE.head, weights, inputs, shared(boxes), shared(mask), device.new_stream()
        )
        ours = mean_ms(fused.enqueue)
    report("Head, fused", ours, "ms")
    arguments = ([one.half() for one in maps], boxes, mask)
    eager = partial(in_half, plain.cuda().half(), *arguments)
    size = 2 * sum(values.size for values in weights.values())
    report("Head, floor", floor_ms(count_operations(eager), size), "ms")
    report("Head, PyTorch eager FP16", mean_ms(eager), "ms")
    peer = mean_ms(as_graph(partial(in_half, torch.compile(plain), *arguments)))
    report("Head, torch.compile FP16 in a CUDA graph", peer, "ms")
    report("Head, against torch.compile", peer / ours, "×", "at least 2")


def flow(_: Path) -> None:
    device, times = CudaDevice(PLAIN_KERNELS), []
    with device.active():
        stream = device.new_stream()
        pair = [device.constant(one.transpose(2, 0, 1), stream) for one in pictures()[:2]]
        for kind in (DeviceFlow, PlainFlow):
            solver = kind(device, SETTINGS.height, SETTINGS.width, SETTINGS.flow, stream)
            times.append(mean_ms(partial(solver.solve, *pair)))
    report("TV-L1 at 720p", times[0], "ms", "at most 0.6")
    # Each warp must read two pictures and read and write six planes of state.
    planes = sum(14 * level.warps * level.height * level.width for level in solver.levels)
    report("TV-L1, floor", floor_ms(0, 4 * planes), "ms")
    report("TV-L1, one launch a step", times[1], "ms")
    report("TV-L1, against one launch a step", times[1] / times[0], "×", "at least 2")


def pipeline(scratch: Path) -> None:
    export_bundle(untrained_model(RECIPE), scratch / "bundle")
    frames, boxes = pictures(), PROBE["boxes"] * np.tile([SETTINGS.width, SETTINGS.height], 2)
    for name in gpu_backends():
        free = torch.cuda.mem_get_info()[0]
        recognizer = Recognizer(scratch / "bundle", backend=name, precision="fp16", hop=HOP)
        latencies, ends = [], []
        for index in range(HOP * 210):
            started = time.perf_counter()
            if recognizer.push(frames[index % len(frames)], index / SETTINGS.frame_rate, boxes):
                ends.append(time.perf_counter())
                latencies.append(1000 * (ends[-1] - started))
        report(f"{name}: p99 latency", np.percentile(latencies[10:], 99).item(), "ms", "at most 10")
        report(f"{name}: throughput", 1 / np.diff(ends[10:]).mean(), "decisions/s", "2 × the peer")
        report(f"{name}: GPU memory", (free - torch.cuda.mem_get_info()[0]) / 2**20, "MiB")
        del recognizer


def streaming(scratch: Path) -> None:
    """The three branches alone, against the windowed model on torch.compile."""
    model, (boxes, mask), inputs = untrained_model(RECIPE), slots(), blank_inputs()
    torch.backends.cudnn.benchmark = True
    compiled = {name: torch.compile(branch.cuda()) for name, branch in model.branches.items()}
    windowed = mean_ms(
        lambda: [in_half(b, inputs[n], boxes, mask) for n, b in compiled.items()], 30
    )
    report("Windowed, torch.compile FP16", windowed, "ms")
    recipe = load_recipe("volleyball-stream", detector={"model": "none"})
    bundle = export_bundle(untrained_model(recipe), scratch / "streaming")
    for name in gpu_backends():
        backend = open_backend(bundle, name, "fp16")
        assert isinstance(backend, DeviceBackend)
        with backend.device.active():
            backend.send_slots(probe_slots(PROBE))
            for hop in (2, 4, 10):
                ours = mean_ms(stepper(backend, hop), 50)
                report(f"{name}: streaming, hop {hop}", ours, "ms")
                report(
                    f"{name}: against the peer", windowed / ours, "×", "at least 2.5" * (hop == 2)
                )


def stepper(backend: DeviceBackend, hop: int) -> Callable[[], None]:
    """Each call is the next decision. The frames stay the same, and only their keys move on."""
    settings, starts = backend.bundle.spec.input, count(0, hop)
    states = {name: branch.new_state() for name, branch in backend.branches.items()}
    windows = {
        name: list(backend.device.constant(probe_frames(PROBE, settings, name), backend.stream))
        for name in states
    }

    def step() -> None:
        start = next(starts)
        for name, frames in windows.items():
            keys = tuple(range(start, start + len(frames)))
            backend.branches[name].start(states[name], keys, frames, after=backend.stream)
        for branch in backend.branches.values():
            branch.finish()

    return step


def blank_inputs() -> dict[str, torch.Tensor]:
    rgb = torch.zeros(1, *SETTINGS.shape("rgb"), dtype=torch.uint8, device="cuda")
    fields = torch.zeros(1, *SETTINGS.shape("flow"), device="cuda")
    return {"static": rgb[:, SETTINGS.before, None], "rgb": rgb, "flow": fields}


def peer(_: Path) -> None:
    model, (boxes, mask), inputs = untrained_model(RECIPE), slots(), blank_inputs()
    host = torch.tensor(np.stack(pictures()[:HOP])).pin_memory()
    rgb, fields = inputs["rgb"], inputs["flow"]
    plain = {name: branch.cuda() for name, branch in model.branches.items()}
    operations = count_operations(
        lambda: [in_half(b, inputs[n], boxes, mask) for n, b in plain.items()]
    )
    size = 2 * sum(weight.numel() for weight in model.modules().parameters())
    size += sum(tensor.nbytes for tensor in inputs.values())
    report("A decision's networks, floor", floor_ms(operations, size), "ms")
    report("Weights and inputs, floor of GPU memory", size / 2**20, "MiB")
    torch.backends.cudnn.benchmark = True
    compiled = {name: torch.compile(branch) for name, branch in plain.items()}
    device = CudaDevice(PLAIN_KERNELS)
    with device.active():
        stream = device.new_stream()
        solver = PlainFlow(device, SETTINGS.height, SETTINGS.width, SETTINGS.flow, stream)

        def decide() -> list[object]:
            rgb[0] = torch.cat([rgb[0, HOP:], host.cuda(non_blocking=True).permute(0, 3, 1, 2)])
            fields[0] = fields[0].roll(-HOP, 0)
            for step in range(-HOP, 0):
                field = solver.solve(shared(rgb[0, step - 1]), shared(rgb[0, step]))
                fields[0, step] = torch.as_tensor(field, device="cuda")
            results = [in_half(b, inputs[name], boxes, mask) for name, b in compiled.items()]
            torch.cuda.current_stream().synchronize()
            return results

        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.handle)):
            report(
                "torch.compile FP16 with plain flow: throughput",
                1000 / mean_ms(decide, 50),
                "decisions/s",
            )


if __name__ == "__main__":
    with torch.no_grad():
        {check.__name__: check for check in (head, flow, pipeline, peer, streaming)}[sys.argv[1]](
            Path(sys.argv[2])
        )
