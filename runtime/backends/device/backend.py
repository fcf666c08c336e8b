"""The GPU pipeline. TensorRT, ONNX Runtime and torch differ only in how they load a network."""

import logging
import math
import threading
from collections.abc import Callable, Collection, Sequence

import numpy as np

from ...base.errors import reason
from ...bundle.manifest import Form
from ...bundle.reader import Bundle
from ...bundle.settings import BranchName, Precision
from ...frames.windows import Window
from ...gpu.device import Device
from ...gpu.flow import DeviceFlow
from ...people.actors import Slots
from ..auxiliaries import auxiliary_answer
from ..host.onnxruntime import load_network
from ..probe import check_answers
from ..protocol import BranchLogits, BranchOutput, HostNetwork, Loader
from .branch import DeviceBranch
from .features import ALL_FEATURES, Feature
from .inputs import DeviceInputs
from .pictures import DevicePictureNetwork

log = logging.getLogger(__name__)

ALIGNMENT = 64  # floats, which is 256 bytes
LoaderFactory = Callable[[Device, Bundle, Precision], Loader]


class DeviceBackend:
    """With no `auxiliary_loader`, the detector and the segmenter stay on the CPU."""

    def __init__(
        self,
        name: str,
        device: Device,
        bundle: Bundle,
        precision: Precision,
        loader: LoaderFactory,
        auxiliary_loader: LoaderFactory | None,
        features: Collection[Feature] = ALL_FEATURES,
    ) -> None:
        if Feature.GRAPHS not in features:
            device = device.without_graphs()
        self.name, self.hardware, self.precision = name, device.name, precision
        self.form: Form = precision
        self.device, self.bundle, self.features = device, bundle, features
        self._auxiliary_loader = auxiliary_loader
        self.lock = threading.Lock()  # sources share the networks' buffers
        settings = bundle.spec.input
        with device.active():
            self.stream = device.new_stream()
            # One upload for all of them, each at an offset that TensorRT accepts.
            fields = vars(Slots.holding(np.empty((0, 4)), settings.actors))
            spacing = ALIGNMENT * math.ceil(max(one.size for one in fields.values()) / ALIGNMENT)
            self._pinned_slots = device.pinned((len(fields), spacing), np.float32)
            self._pinned_slots[:] = 0
            self._slots = device.constant(self._pinned_slots, self.stream)
            slots = {
                key: row.view((1, *values.shape))
                for (key, values), row in zip(fields.items(), self._slots, strict=True)
            }
            is_fused = Feature.FUSED_HEAD in features and precision != "fp32"  # it stores FP16
            heads = bundle.weights("head.") if is_fused else {}
            load = loader(device, bundle, precision)
            self.branches = {
                one: DeviceBranch(device, load, bundle.manifest, one, slots, heads.get(one))
                for one in bundle.spec.branches
            }
            self.flow = None
            has_tvl1 = "flow" in self.branches and settings.flow.method == "tvl1"
            if has_tvl1 and Feature.FLOW in features:
                self.flow = DeviceFlow(
                    device, settings.height, settings.width, settings.flow, self.stream
                )

    def open_scorer(self, branches: Collection[BranchName] | None = None) -> "DeviceScorer":
        with self.device.active():
            return DeviceScorer(self, branches or self.branches)

    def load_auxiliary(self, name: str) -> HostNetwork:
        """The first that reproduces the probe: as the branches run, more plainly, or on the CPU."""
        if self._auxiliary_loader is None:
            return load_network(self.bundle, "fp32", name)
        ways: list[tuple[Device, Precision, str]] = [
            (self.device, self.precision, ""),
            (self.device.without_graphs(), self.precision, "without CUDA graphs"),
        ]
        if self.precision != "fp32":
            ways.append((self.device, "fp32", "in fp32"))
        settings, cause = getattr(self.bundle.spec, name), ""
        for device, precision, how in ways:
            try:
                load = self._auxiliary_loader(device, self.bundle, precision)
                network = DevicePictureNetwork(
                    device, load, name, (settings.height, settings.width)
                )
                answer = auxiliary_answer(name, network, self.bundle.spec, self.bundle.probe())
                check_answers(answer, self, self.bundle)
            except Exception as error:  # each library has errors of its own
                cause = cause or reason(error)
                continue
            if cause:
                log.warning("The %s runs %s: %s", name, how, cause)
            return network
        log.warning("The %s runs on the CPU: %s", name, cause)
        return load_network(self.bundle, "fp32", name)

    def run(self, branch: BranchName, frames: np.ndarray, slots: Slots) -> BranchOutput:
        network = self.branches[branch]
        with self.lock, self.device.active():
            self.send_slots(slots)
            window, state = self.device.constant(frames, self.stream), network.new_state()
            network.start(state, tuple(range(len(frames))), list(window), after=self.stream)
            logits = network.finish()
            return BranchOutput(
                [self.device.read(one, self.stream) for one in network.maps], logits
            )

    def send_slots(self, slots: Slots) -> None:
        for row, values in zip(self._pinned_slots, vars(slots).values(), strict=True):
            row[: values.size] = values.ravel()
        self.device.upload(self._slots, self._pinned_slots, self.stream)


class DeviceScorer:
    """A decision is enqueued whole, and the host waits once for each subject's scores."""

    def __init__(self, backend: DeviceBackend, branches: Collection[BranchName]) -> None:
        self._backend = backend
        self._branches = {name: backend.branches[name] for name in branches}
        self._states = {name: branch.new_state() for name, branch in self._branches.items()}
        self.inputs = DeviceInputs(
            backend.device,
            backend.stream,
            backend.flow,
            backend.bundle.spec.input,
            branches,
            Feature.YUV in backend.features,
        )

    def prepare(self, window: Window) -> Window:
        return window

    def score(self, prepared: Window, subjects: Sequence[Slots]) -> list[BranchLogits]:
        backend, branches, results = self._backend, self._branches, []
        with backend.lock, backend.device.active():
            for number, slots in enumerate(subjects):
                backend.send_slots(slots)
                if number == 0:
                    for name, steps in self.inputs.steps(prepared):
                        branches[name].start(self._states[name], *steps, after=backend.stream)
                else:
                    for branch in branches.values():
                        branch.start_head(after=backend.stream)
                results.append({name: branch.finish() for name, branch in branches.items()})
        return results
