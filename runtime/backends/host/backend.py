"""The CPU pipeline. Backends differ only in how they load a network."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from ...base.tracing import span
from ...bundle.inputs import INPUTS
from ...bundle.manifest import Form
from ...bundle.reader import Bundle
from ...bundle.settings import BranchName, Precision
from ...bundle.stages import batched_name, output_names, step_names
from ...frames.windows import Window
from ...people.actors import Slots
from ..inputs import Steps
from ..precision import CPU
from ..protocol import Backend, BranchLogits, BranchOutput, HostNetwork, Logits
from ..streaming import StageChain
from .inputs import HostInputs


class HostBackend:
    hardware = CPU

    def __init__(
        self,
        name: str,
        load: Callable[[str], HostNetwork],
        bundle: Bundle,
        precision: Precision,
        form: Form,
        batched: bool = False,
    ) -> None:
        """With `batched`, it also loads the stages' batched graphs that the form has."""
        self.name, self.precision, self.form = name, precision, form
        self.bundle, self._load, self._is_batched = bundle, load, batched
        # For a detector or segmenter that has earned another precision than the branches.
        self.auxiliary_backends: dict[str, Backend] = {}

    @cached_property
    def networks(self) -> dict[str, HostNetwork]:
        names = list(self.bundle.manifest.branch_networks)
        if self._is_batched:
            graphs = self.bundle.variant(self.form).graphs
            names += [one for one in map(batched_name, names) if one in graphs]
        return {name: self._load(name) for name in names}

    def open_scorer(self, branches: Collection[BranchName] | None = None) -> "HostScorer":
        return HostScorer(self, branches or self.bundle.spec.branches)

    def load_auxiliary(self, name: str) -> HostNetwork:
        return self._load(name)

    def run(self, branch: BranchName, frames: np.ndarray, slots: Slots) -> BranchOutput:
        network = HostBranch(self, branch)
        maps = network.backbone(Steps(tuple(range(len(frames))), list(frames)))
        return BranchOutput(maps, network.head(maps, slots))


class HostBranch:
    """One source's state in one branch."""

    def __init__(self, backend: HostBackend, name: BranchName) -> None:
        self._name, manifest = name, backend.bundle.manifest
        names, networks = manifest.networks(name), backend.networks
        *stages, self._head = (networks[one] for one in names)
        batched = {
            level: partial(_run_batch, networks[one])
            for level, one in enumerate(map(batched_name, names[:-2]))
            if one in networks
        }
        self._chain = StageChain(
            manifest.stages_of(name), partial(_run, stages), lambda _: [], batched
        )

    def backbone(self, steps: Steps) -> list[np.ndarray]:
        maps: list[np.ndarray] = []
        with span(f"{self._name}.backbone"):
            self._chain.advance(*steps, maps)
        return maps

    def head(self, maps: list[np.ndarray], slots: Slots) -> Logits:
        feed = dict(zip(output_names(len(maps)), maps, strict=True))
        feed |= {name: getattr(slots, name)[None] for name in INPUTS[self._name].head_inputs}
        with span(f"{self._name}.head"):
            logits = {name: values[0] for name, values in self._head(feed).items()}
        return Logits(logits["activity"], logits.get("actions"))


def _run(
    stages: Sequence[HostNetwork],
    level: int,
    inputs: Mapping[str, Sequence[np.ndarray]],
    slot: list[np.ndarray],
) -> None:
    join = np.concatenate if level else np.stack  # a map has its batch axis already
    slot[:] = stages[level]({name: join(steps)[None] for name, steps in inputs.items()}).values()


def _run_batch(
    network: HostNetwork, steps: Sequence[np.ndarray], slots: Sequence[list[np.ndarray]]
) -> None:
    batches = (one.reshape(1, *one.shape[-3:]) for one in steps)  # a frame has no batch axis
    outputs = network(dict(zip(step_names(len(steps)), batches, strict=True)))
    for slot, name in zip(slots, output_names(len(slots)), strict=True):
        slot[:] = [outputs[name]]


class HostScorer:
    def __init__(self, backend: HostBackend, branches: Collection[BranchName]) -> None:
        self._inputs = HostInputs(backend.bundle.spec.input, branches)
        self._branches = {name: HostBranch(backend, name) for name in branches}

    def prepare(self, window: Window) -> dict[BranchName, Steps]:
        return self._inputs.steps(window)

    def score(
        self, prepared: dict[BranchName, Steps], subjects: Sequence[Slots]
    ) -> list[BranchLogits]:
        branches = self._branches
        maps = {name: branch.backbone(prepared[name]) for name, branch in branches.items()}
        return [
            {name: branch.head(maps[name], slots) for name, branch in branches.items()}
            for slots in subjects
        ]
