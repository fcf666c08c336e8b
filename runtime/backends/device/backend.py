"""The GPU pipeline. TensorRT, ONNX Runtime and torch differ only in how they load a network."""

import math
import threading
from collections.abc import Collection, Sequence

import numpy as np

from ...bundle.manifest import Form
from ...bundle.reader import Bundle
from ...bundle.settings import BranchName, Precision
from ...frames.windows import Window
from ...gpu.device import Device
from ...gpu.flow import DeviceFlow
from ...people.actors import Slots
from ..host.onnxruntime import load_network
from ..protocol import BranchLogits, BranchOutput, HostNetwork, Loader
from .branch import DeviceBranch
from .inputs import DeviceInputs
from .pictures import DevicePictureNetwork

ALIGNMENT = 64  # floats, which is 256 bytes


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
            # One upload for all of them, each at an offset that TensorRT accepts.
            fields = vars(Slots.holding(np.empty((0, 4)), settings.actors))
            spacing = ALIGNMENT * math.ceil(max(one.size for one in fields.values()) / ALIGNMENT)
            self._pinned_slots = device.pinned((len(fields), spacing), np.float32)
            self._pinned_slots[:] = 0
            self._slots = device.constant(self._pinned_slots, self.queue)
            slots = {
                key: row.view((1, *values.shape))
                for (key, values), row in zip(fields.items(), self._slots, strict=True)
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

    def open_scorer(self, branches: Collection[BranchName] | None = None) -> "DeviceScorer":
        with self.device.active():
            return DeviceScorer(self, branches or self.branches)

    def load_auxiliary(self, name: str) -> HostNetwork:
        if self._load_auxiliary is None:
            return load_network(self.bundle, "fp32", name)
        settings = getattr(self.bundle.spec, name)
        size = (settings.height, settings.width)
        return DevicePictureNetwork(self.device, self._load_auxiliary, name, size)

    def run(self, branch: BranchName, frames: np.ndarray, slots: Slots) -> BranchOutput:
        network = self.branches[branch]
        with self.turn, self.device.active():
            self.send_slots(slots)
            window, state = self.device.constant(frames, self.queue), network.new_state()
            network.start(state, tuple(range(len(frames))), list(window), after=self.queue)
            logits = network.finish()
            return BranchOutput([self.device.read(one, self.queue) for one in network.maps], logits)

    def send_slots(self, slots: Slots) -> None:
        for row, values in zip(self._pinned_slots, vars(slots).values(), strict=True):
            row[: values.size] = values.ravel()
        self.device.upload(self._slots, self._pinned_slots, self.queue)


class DeviceScorer:
    """A decision is enqueued whole, and the host waits once for each subject's scores."""

    def __init__(self, backend: DeviceBackend, branches: Collection[BranchName]) -> None:
        self._backend = backend
        self._branches = {name: backend.branches[name] for name in branches}
        self._states = {name: branch.new_state() for name, branch in self._branches.items()}
        self.inputs = DeviceInputs(
            backend.device, backend.queue, backend.flow, backend.bundle.spec.input, branches
        )

    def prepare(self, window: Window) -> Window:
        return window

    def score(self, prepared: Window, subjects: Sequence[Slots]) -> list[BranchLogits]:
        backend, branches, results = self._backend, self._branches, []
        with backend.turn, backend.device.active():
            for number, slots in enumerate(subjects):
                backend.send_slots(slots)
                if number == 0:
                    for name, steps in self.inputs.steps(prepared):
                        branches[name].start(self._states[name], *steps, after=backend.queue)
                else:
                    for branch in branches.values():
                        branch.start_head(after=backend.queue)
                results.append({name: branch.finish() for name, branch in branches.items()})
        return results
