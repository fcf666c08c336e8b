"""The GPU pipeline. TensorRT, ONNX Runtime and torch differ only in how they load a network."""

import threading
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ...base.ring import Ring
from ...bundle.manifest import Form
from ...bundle.reader import Bundle
from ...bundle.settings import BranchName, Precision
from ...flow import flow_planes
from ...frames.frame import Frame
from ...frames.resize import to_grey
from ...frames.windows import Window
from ...gpu.device import Buffer, Device
from ...gpu.flow import DeviceFlow
from ...gpu.pictures import Uploader
from ...gpu.tracing import device_span
from ...people.actors import Slots
from ...people.masks import Segmenter
from ..host.detector import CpuDetector
from ..host.onnxruntime import load_network
from ..inputs import frames_needed
from ..protocol import BranchOutput, Loader, Logits
from ..streaming import Keys
from .branch import DeviceBranch
from .pictures import DeviceDetector, DevicePictureNetwork


class DeviceBackend:
    def __init__(
        self,
        name: str,
        device: Device,
        load: Loader,
        bundle: Bundle,
        precision: Precision,
        load_auxiliary: Loader | None,
    ) -> None:
        self.name, self.hardware, self.precision = name, device.name, precision
        self.form: Form = precision
        self.device, self.bundle = device, bundle
        self._load_auxiliary = load_auxiliary  # None keeps the detector and segmenter on the CPU
        self.turn = threading.Lock()  # sources share the networks' buffers
        settings = bundle.spec.input
        with device.active():
            self.queue = device.queue()
            self._staged_slots = device.pinned((5 * settings.actors,), np.float32)
            self._slots = device.constant(np.zeros(5 * settings.actors, np.float32), self.queue)
            slots = {
                "boxes": self._slots.view((1, settings.actors, 4)),
                "mask": self._slots.view((1, settings.actors), 4 * settings.actors),
            }
            heads = {} if precision == "fp32" else bundle.weights("head.")  # the kernel stores FP16
            self.branches = {
                one: DeviceBranch(device, load, bundle.manifest, one, slots, heads.get(one))
                for one in bundle.spec.branches
            }
            self.flow = None
            if "flow" in self.branches and settings.flow.method == "tvl1":
                self.flow = DeviceFlow(
                    device, settings.height, settings.width, settings.flow, self.queue
                )

    def open_scorer(self) -> "DeviceScorer":
        with self.device.active():
            return DeviceScorer(self)

    def open_detector(self) -> CpuDetector | DeviceDetector:
        assert self.bundle.spec.detector
        if self._load_auxiliary is None:
            return CpuDetector(
                load_network(self.bundle, "fp32", "detector"), self.bundle.spec.detector
            )
        return DeviceDetector(self.device, self._load_auxiliary, self.bundle.spec.detector)

    def open_segmenter(self) -> Segmenter:
        settings = self.bundle.spec.segmenter
        assert settings
        if self._load_auxiliary is None:
            return Segmenter(load_network(self.bundle, "fp32", "segmenter"), settings)
        size = (settings.height, settings.width)
        return Segmenter(
            DevicePictureNetwork(self.device, self._load_auxiliary, "segmenter", size), settings
        )

    def run(self, branch: BranchName, frames: np.ndarray, slots: Slots) -> BranchOutput:
        network = self.branches[branch]
        with self.turn, self.device.active():
            self.send_slots(slots)
            window, state = self.device.constant(frames, self.queue), network.new_state()
            network.start(state, tuple(range(len(frames))), list(window), after=self.queue)
            logits = network.finish()
            return BranchOutput([self.device.read(one, self.queue) for one in network.maps], logits)

    def send_slots(self, slots: Slots) -> None:
        np.concatenate([slots.boxes.ravel(), slots.mask], out=self._staged_slots)
        self.device.upload(self._slots, self._staged_slots, self.queue)


class DeviceScorer:
    """A decision is enqueued whole, and the host waits once, for its scores."""

    def __init__(self, backend: DeviceBackend) -> None:
        self._backend, self._device, self._queue = backend, backend.device, backend.queue
        settings = self._settings = backend.bundle.spec.input
        self._uploader = Uploader(
            self._device, settings.height, settings.width, settings.window, self._queue
        )
        self._pictures: Ring[Frame, Buffer] = Ring(
            self._device.empty(settings.shape("rgb"), np.uint8)
        )
        if "flow" in backend.branches:
            self._fields: Ring[tuple[Frame, Frame], Buffer] = Ring(
                self._device.empty(settings.shape("flow"), np.float32)
            )
        if "group" in backend.branches:
            self._crop = self._device.empty(settings.shape("group")[1:], np.uint8)
        self._states = {name: branch.new_state() for name, branch in backend.branches.items()}

    def prepare(self, window: Window) -> Window:
        return window

    def score(self, prepared: Window, slots: Slots) -> dict[BranchName, Logits]:
        branches = self._backend.branches
        with self._backend.turn, self._device.active():
            self._backend.send_slots(slots)
            for name, keys, steps in self.steps(prepared):
                branches[name].start(self._states[name], keys, steps, after=self._queue)
            return {name: branch.finish() for name, branch in branches.items()}

    def steps(self, window: Window) -> Iterator[tuple[BranchName, Keys, list[Buffer]]]:
        """Enqueue each branch's input. Flow is last, so the others can run while it is solved."""
        if window.group:  # cut on the host, where its mask is
            self._device.write(self._crop, window.group.planes(window.key.pixels), self._queue)
            yield "group", (window.group,), [self._crop]
            return
        branches, frames = self._backend.branches, frames_needed(window, self._backend.branches)
        with device_span("resize", self._device, self._queue):
            resized = self._pictures.hold(frames, self._uploader.resize)
        pictures = dict(zip(frames, resized, strict=True))

        def solve(pair: tuple[Frame, Frame], field: Buffer) -> None:
            self._solve(pictures[pair[0]], pictures[pair[1]], field)

        if "rgb" in branches:
            yield "rgb", frames, resized
        if "static" in branches:
            yield "static", (window.key,), [pictures[window.key]]
        if "flow" in branches:
            pairs = tuple(pairwise(frames))
            with device_span("flow", self._device, self._queue):
                fields = self._fields.hold(pairs, solve)
            yield "flow", pairs, fields

    def _solve(self, previous: Buffer, current: Buffer, field: Buffer) -> None:
        device, queue = self._device, self._queue
        if self._backend.flow:
            device.copy(field, self._backend.flow.solve(previous, current), queue)
        else:  # DIS exists only on the CPU
            first, second = (to_grey(device.read(one, queue)) for one in (previous, current))
            device.write(field, flow_planes(first, second, self._settings.flow), queue)
