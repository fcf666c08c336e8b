"""The CPU pipeline. ONNX Runtime and torch differ only in how they load a network."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from ...base.tracing import span
from ...bundle.manifest import Form
from ...bundle.reader import Bundle
from ...bundle.settings import BranchName, Precision
from ...bundle.stages import output_names
from ...frames.windows import Window
from ...people.actors import Slots
from ...people.masks import Segmenter
from ..inputs import HostInputs, Steps
from ..precision import CPU
from ..protocol import BranchOutput, HostNetwork, Logits
from ..streaming import StageChain
from .detector import CpuDetector


class HostBackend:
    hardware = CPU

    def __init__(
        self,
        name: str,
        load: Callable[[str], HostNetwork],
        bundle: Bundle,
        precision: Precision,
        form: Form,
    ) -> None:
        self.name, self.precision, self.form = name, precision, form
        self.bundle, self._load = bundle, load
        self.networks = {
            network: load(network)
            for branch in bundle.spec.branches
            for network in bundle.manifest.networks(branch)
        }

    def open_scorer(self) -> "HostScorer":
        return HostScorer(self)

    def open_detector(self) -> CpuDetector:
        settings = self.bundle.spec.detector
        assert settings
        return CpuDetector(self._load("detector"), settings)

    def open_segmenter(self) -> Segmenter:
        network, settings = self._load("segmenter"), self.bundle.spec.segmenter
        assert settings
        return Segmenter(network, settings)

    def run(self, branch: BranchName, frames: np.ndarray, slots: Slots) -> BranchOutput:
        return HostBranch(self, branch).run(Steps(tuple(range(len(frames))), list(frames)), slots)


class HostBranch:
    """One source's state in one branch."""

    def __init__(self, backend: HostBackend, name: BranchName) -> None:
        self._name, manifest = name, backend.bundle.manifest
        *stages, self._head = (backend.networks[one] for one in manifest.networks(name))
        self._chain = StageChain(manifest.stages_of(name), partial(_run, stages), lambda _: [])

    def run(self, steps: Steps, slots: Slots) -> BranchOutput:
        maps: list[np.ndarray] = []
        with span(f"{self._name}.backbone"):
            self._chain.advance(*steps, maps)
        feed = dict(zip(output_names(len(maps)), maps, strict=True))
        with span(f"{self._name}.head"):
            outputs = self._head(feed | {"boxes": slots.boxes[None], "mask": slots.mask[None]})
        logits = {name: values[0] for name, values in outputs.items()}
        return BranchOutput(maps, Logits(logits["activity"], logits.get("actions")))


def _run(
    stages: Sequence[HostNetwork],
    level: int,
    inputs: Mapping[str, Sequence[np.ndarray]],
    slot: list[np.ndarray],
) -> None:
    join = np.concatenate if level else np.stack  # a map has its batch axis already
    slot[:] = stages[level]({name: join(steps)[None] for name, steps in inputs.items()}).values()


class HostScorer:
    def __init__(self, backend: HostBackend) -> None:
        spec = backend.bundle.spec
        self._inputs = HostInputs(spec.input, spec.branches)
        self._branches = {name: HostBranch(backend, name) for name in spec.branches}

    def prepare(self, window: Window) -> dict[BranchName, Steps]:
        return self._inputs.steps(window)

    def score(self, prepared: dict[BranchName, Steps], slots: Slots) -> dict[BranchName, Logits]:
        return {name: self._branches[name].run(one, slots).logits for name, one in prepared.items()}
