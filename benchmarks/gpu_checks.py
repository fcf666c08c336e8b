"""The timings of `gpu.py`, as JSON lines. Our own figures come first, then floors and peers."""

import time
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import torch
import typer
from gpu_timing import Bench, Work, report

from groupact.export.parity import make_probe
from groupact.export.to_onnx import export_bundle
from groupact.models.inference import inference_head
from groupact.runtime import Recognizer
from groupact.runtime.backends.device.backend import DeviceBackend
from groupact.runtime.backends.probe import probe_frames, probe_slots
from groupact.runtime.backends.selection import named_kind, open_backend
from groupact.runtime.bundle.reader import Bundle
from groupact.runtime.gpu.flow import DeviceFlow
from groupact.runtime.gpu.head import FusedHead
from groupact.train.checkpoint import untrained_model
from groupact.train.recipe import Recipe, load_recipe
from groupact.train.synthetic import Episode
from plain_flow import PlainFlow

HOP = 5
NOT_INSTALLED = 77  # an exit status
TINY = {"backbone": "test_resnet"}
REHEARSAL = {"input": {"height": 32, "width": 48}, "static": TINY, "rgb": TINY}


class Checks(Bench):
    def __init__(self, scratch: Path, is_rehearsal: bool) -> None:
        super().__init__(is_rehearsal)
        self.scratch, self.recipe = scratch, self.load("volleyball")
        self.settings, self.probe = self.recipe.input, make_probe(self.recipe.input)
        episode, size = Episode.random("scatter", np.random.default_rng(0)), self.settings
        self.pictures = [
            np.array(episode.draw(n).resize((size.width, size.height))) for n in range(20)
        ]

    def load(self, name: str) -> Recipe:
        """A rehearsal reads the real recipe too, in case it no longer loads."""
        recipe = load_recipe(name, detector={"model": "none"})
        return (
            load_recipe("demo", detector={"model": "none"}, **REHEARSAL)
            if self.is_rehearsal
            else recipe
        )

    def bundle(self, recipe: Recipe) -> Bundle:
        """Exported by the first step that needs it."""
        folder = self.scratch / recipe.name
        return Bundle(folder) if folder.exists() else export_bundle(untrained_model(recipe), folder)

    def slots(self) -> list[torch.Tensor]:
        return [torch.tensor(self.probe[n], device=self.place)[None] for n in ("boxes", "mask")]

    def head(self) -> None:
        branch, device = untrained_model(self.recipe).branches["static"].eval(), self.device
        picture = torch.from_numpy(probe_frames(self.probe, self.settings, "static"))[None]
        maps, stream = [one.contiguous() for one in branch.backbone(picture)], device.new_stream()
        weights = {name: t.numpy() for name, t in inference_head(branch.head).state_dict().items()}
        values = [one.numpy() for one in maps] + [self.probe[n][None] for n in ("boxes", "mask")]
        *inputs, boxes, mask = (device.constant(one, stream) for one in values)
        fused = FusedHead(device, self.recipe.head, weights, inputs, boxes, mask, stream)
        report("Head, fused", ours := self.mean_ms(fused.enqueue), "ms")
        plain = branch.head.to(self.place, torch.half)
        arguments = ([one.to(self.place, torch.half) for one in maps], *self.slots())
        eager = partial(self.in_half, plain, *arguments)
        report("Head, floor", self.floor_ms(eager, 2 * sum(w.size for w in weights.values())), "ms")
        report("Head, PyTorch eager FP16", self.mean_ms(eager), "ms")
        peer = self.mean_ms(self.as_graph(partial(self.in_half, self.compiled(plain), *arguments)))
        report("Head, torch.compile FP16 in a CUDA graph", peer, "ms")
        report("Head, against torch.compile", peer / ours, "×", "at least 2")

    def flow(self) -> None:
        device, settings, stream = self.device, self.settings, self.device.new_stream()
        pair = [device.constant(one.transpose(2, 0, 1), stream) for one in self.pictures[:2]]
        tiled, plain = (
            kind(device, settings.height, settings.width, settings.flow, stream)
            for kind in (DeviceFlow, PlainFlow)
        )
        ours, peer = (self.mean_ms(partial(one.solve, *pair)) for one in (tiled, plain))
        report(f"TV-L1 at {settings.height}p", ours, "ms", "at most 0.6")
        report("TV-L1, one launch a step", peer, "ms")
        report("TV-L1, against one launch a step", peer / ours, "×", "at least 2")
        # Each warp must read two pictures and read and write six planes of state.
        planes = sum(14 * level.warps * level.height * level.width for level in tiled.levels)
        report("TV-L1, floor", self.floor_ms(None, 4 * planes), "ms")

    def pipeline(self, name: str) -> None:
        settings, folder = self.settings, self.bundle(self.recipe).folder
        boxes = self.probe["boxes"] * np.tile([settings.width, settings.height], 2)
        free = self.device.driver.mem_get_info()[0]
        recognizer = Recognizer(folder, backend=name, precision="fp16", hop=HOP)
        warm_up, decisions = (0, 3) if self.is_rehearsal else (10, 210)
        latencies, ends = [], []
        for index in range(HOP * decisions):
            picture, started = self.pictures[index % len(self.pictures)], time.perf_counter()
            if recognizer.push(picture, index / settings.frame_rate, boxes):
                ends.append(time.perf_counter())
                latencies.append(1000 * (ends[-1] - started))
        slowest, period = np.percentile(latencies[warm_up:], 99), np.diff(ends[warm_up:]).mean()
        report(f"{name}: p99 latency", float(slowest), "ms", "at most 10")
        report(f"{name}: throughput", 1 / period, "decisions/s", "2 × the peer")
        report(f"{name}: GPU memory", (free - self.device.driver.mem_get_info()[0]) / 2**20, "MiB")

    def streaming(self, name: str) -> None:
        """The three branches alone. Their peer is the windowed model, in the step `peer`."""
        backend = open_backend(self.bundle(self.load("volleyball-stream")), name, "fp16")
        assert isinstance(backend, DeviceBackend)
        backend.send_slots(probe_slots(self.probe))
        for hop in (2, 4, 10):
            target = "the windowed peer's over 2.5" * (hop == 2)
            time_ms = self.mean_ms(self._stepper(backend, hop), 50)
            report(f"{name}: streaming, hop {hop}", time_ms, "ms", target)

    def _stepper(self, backend: DeviceBackend, hop: int) -> Work:
        """Each call is the next decision. The frames stay the same, and only their keys move on."""
        settings, starts, stream = backend.bundle.spec.input, count(0, hop), backend.stream
        states = {name: branch.new_state() for name, branch in backend.branches.items()}
        windows = {
            name: list(backend.device.constant(probe_frames(self.probe, settings, name), stream))
            for name in states
        }

        def step() -> None:
            start = next(starts)
            for name, frames in windows.items():
                keys = tuple(range(start, start + len(frames)))
                backend.branches[name].start(states[name], keys, frames, after=stream)
            for branch in backend.branches.values():
                branch.finish()

        return step

    def peer(self) -> None:
        device, settings, stream = self.device, self.settings, self.device.new_stream()
        model, slots = untrained_model(self.recipe), self.slots()
        plain = {name: branch.eval().to(self.place) for name, branch in model.branches.items()}
        inputs = {
            name: torch.tensor(probe_frames(self.probe, settings, name)[None], device=self.place)
            for name in plain
        }

        def networks(branches: dict) -> list[object]:
            return [self.in_half(one, inputs[name], *slots) for name, one in branches.items()]

        size = 2 * sum(weight.numel() for weight in model.modules().parameters())
        size += sum(tensor.nbytes for tensor in inputs.values())
        report("A decision's networks, floor", self.floor_ms(partial(networks, plain), size), "ms")
        report("Weights and inputs, floor of GPU memory", size / 2**20, "MiB")
        torch.backends.cudnn.benchmark = True
        compiled = partial(networks, {name: self.compiled(one) for name, one in plain.items()})
        report("Windowed, torch.compile FP16", self.mean_ms(compiled, 30), "ms")
        host = device.pinned((HOP + 1, 3, settings.height, settings.width), np.uint8)
        host[:] = np.stack(self.pictures[: HOP + 1]).transpose(0, 3, 1, 2)
        frames, rgb, fields = device.constant(host, stream), inputs["rgb"][0], inputs["flow"][0]
        new = frames.view(host[1:].shape, host[0].size)
        solver = PlainFlow(device, settings.height, settings.width, settings.flow, stream)

        def decide() -> None:
            device.upload(new, host[1:], stream)
            rgb[:] = torch.cat([rgb[HOP:], self.as_tensor(new, stream)])
            fields[:] = fields.roll(-HOP, 0)
            for step in range(HOP):
                field = solver.solve(frames[step], frames[step + 1])
                fields[step - HOP] = self.as_tensor(field, stream)
            compiled()
            device.synchronize(stream)

        with self.torch_on(stream):
            rate = 1000 / self.mean_ms(decide, 50)
        report("torch.compile FP16 with plain flow: throughput", rate, "decisions/s")


def main(scratch: Path, words: list[str], rehearse: bool = False) -> None:
    """`words` is a check, and for some a backend."""
    check, *backend = words
    if backend and not ((kind := named_kind(backend[0])).on_gpu and kind.is_installed()):
        print(f"{backend[0]} is not installed for the GPU")
        raise typer.Exit(NOT_INSTALLED)
    checks = Checks(scratch, rehearse)
    with torch.no_grad(), checks.device.active():
        getattr(checks, check)(*backend)


if __name__ == "__main__":
    typer.run(main)
