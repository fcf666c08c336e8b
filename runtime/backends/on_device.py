"""The GPU pipeline. TensorRT, ONNX Runtime and torch differ only in how they load a network."""

import threading
from itertools import pairwise

import numpy as np

from ..bundle import Bundle
from ..flow import flow_planes
from ..gpu.device import Buffer, Device, Queue
from ..gpu.flow import DeviceFlow
from ..gpu.head import FusedHead
from ..gpu.pictures import Uploader
from ..gpu.ring import Ring
from ..inputs import frames_needed
from ..manifest import Form
from ..people.actors import Slots
from ..resize import to_grey
from ..settings import BranchName, Precision
from ..sources import Frame
from ..windows import Window
from .detectors import CpuDetector, DeviceDetector
from .protocol import BranchOutput, Loader, Logits, Network


class DeviceBranch:
    """A backbone and its head, on a queue of their own so that the branches overlap."""

    def __init__(self, backend: "DeviceBackend", name: BranchName) -> None:
        device, spec = backend.device, backend.bundle.spec
        self._device, self.queue = device, device.queue()
        blank = np.zeros((1, *spec.input.shape(name)), np.float32 if name == "flow" else np.uint8)
        self.frames = device.constant(blank, self.queue)
        self._backbone = backend.load(f"{name}.backbone", {"frames": self.frames}, self.queue)
        self.maps = [self._backbone.outputs[f"map{i}"] for i in range(len(self._backbone.outputs))]
        self._head: Network
        if backend.precision == "fp32":  # the fused kernel stores FP16
            inputs = self._backbone.outputs | {"boxes": backend.boxes, "mask": backend.mask}
            self._head = backend.load(f"{name}.head", inputs, self.queue)
        else:
            weights = backend.bundle.weights(f"{name}.head.")
            self._head = FusedHead(
                device, spec.head, weights, self.maps, backend.boxes, backend.mask, self.queue
            )
        self._results = {
            key: device.pinned(b.shape, b.dtype) for key, b in self._head.outputs.items()
        }

    def start(self, after: Queue) -> None:
        self._device.follow(self.queue, after)
        self._backbone.enqueue()
        self._head.enqueue()
        for key, result in self._results.items():
            self._device.download(result, self._head.outputs[key], self.queue)

    def finish(self) -> Logits:
        self._device.finish(self.queue)
        copies = {key: result[0].copy() for key, result in self._results.items()}
        return Logits(copies["activity"], copies.get("actions"))


class DeviceBackend:
    def __init__(
        self,
        name: str,
        device: Device,
        load: Loader,
        bundle: Bundle,
        precision: Precision,
        load_detector: Loader | None,
    ) -> None:
        self.name, self.hardware, self.precision = name, device.name, precision
        self.form: Form = precision
        self.device, self.load, self.bundle = device, load, bundle
        self._load_detector = load_detector  # None keeps the detector on the CPU
        self.turn = threading.Lock()  # sources share the networks' buffers
        settings = bundle.spec.input
        with device.active():
            self.queue = device.queue()
            self._staged_slots = device.pinned((5 * settings.actors,), np.float32)
            self._slots = device.constant(np.zeros(5 * settings.actors, np.float32), self.queue)
            self.boxes = self._slots.view((1, settings.actors, 4))
            self.mask = self._slots.view((1, settings.actors), 4 * settings.actors)
            self.branches = {branch: DeviceBranch(self, branch) for branch in bundle.spec.branches}
            self.flow = None
            if "flow" in self.branches and settings.flow.method == "tvl1":
                self.flow = DeviceFlow(
                    device, settings.height, settings.width, settings.flow, self.queue
                )

    def open_stream(self) -> "DeviceStream":
        with self.device.active():
            return DeviceStream(self)

    def open_detector(self) -> CpuDetector | DeviceDetector:
        assert self.bundle.spec.detector
        if self._load_detector is None:
            return CpuDetector(self.bundle.graph("fp32", "detector"))
        return DeviceDetector(self.device, self._load_detector, self.bundle.spec.detector)

    def run(self, branch: BranchName, frames: np.ndarray, slots: Slots) -> BranchOutput:
        network = self.branches[branch]
        with self.turn, self.device.active():
            self.send_slots(slots)
            self.device.write(network.frames, frames, self.queue)
            network.start(after=self.queue)
            logits = network.finish()
            return BranchOutput([self.device.read(one, self.queue) for one in network.maps], logits)

    def send_slots(self, slots: Slots) -> None:
        np.concatenate([slots.boxes.ravel(), slots.mask], out=self._staged_slots)
        self.device.upload(self._slots, self._staged_slots, self.queue)


class DeviceStream:
    """A decision is enqueued whole, and the host waits once, for its scores."""

    def __init__(self, backend: DeviceBackend) -> None:
        self._backend, self._device, self._queue = backend, backend.device, backend.queue
        settings = self._settings = backend.bundle.spec.input
        self._uploader = Uploader(
            self._device, settings.height, settings.width, settings.window, self._queue
        )
        self._pictures: Ring[Frame] = Ring(self._device.empty(settings.shape("rgb"), np.uint8))
        if "flow" in backend.branches:
            self._fields: Ring[tuple[Frame, Frame]] = Ring(
                self._device.empty(settings.shape("flow"), np.float32)
            )

    def stage(self, window: Window) -> Window:
        return window

    def score(self, staged: Window, slots: Slots) -> dict[BranchName, Logits]:
        branches, frames = self._backend.branches, frames_needed(staged, self._backend.branches)
        with self._backend.turn, self._device.active():
            self._backend.send_slots(slots)
            pictures = dict(
                zip(frames, self._pictures.hold(frames, self._uploader.resize), strict=True)
            )

            def solve(pair: tuple[Frame, Frame], field: Buffer) -> None:
                self._solve(pictures[pair[0]], pictures[pair[1]], field)

            # The other two start first, and run while the flow is computed.
            if "rgb" in branches:
                self._start(branches["rgb"], [pictures[frame] for frame in frames])
            if "static" in branches:
                self._start(branches["static"], [pictures[staged.key]])
            if "flow" in branches:
                self._start(branches["flow"], self._fields.hold(list(pairwise(frames)), solve))
            return {name: branch.finish() for name, branch in branches.items()}

    def _start(self, branch: DeviceBranch, steps: list[Buffer]) -> None:
        for position, step in enumerate(steps):
            self._device.copy(branch.frames[0][position], step, self._queue)
        branch.start(after=self._queue)

    def _solve(self, previous: Buffer, current: Buffer, field: Buffer) -> None:
        device, queue = self._device, self._queue
        if self._backend.flow:
            device.copy(field, self._backend.flow.solve(previous, current), queue)
        else:  # DIS exists only on the CPU
            first, second = (to_grey(device.read(one, queue)) for one in (previous, current))
            device.write(field, flow_planes(first, second, self._settings.flow), queue)
