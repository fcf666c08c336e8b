"""The stream of any backend that computes in host memory."""

import numpy as np

from ..inputs import HostInputs
from ..people.actors import Slots
from ..settings import BranchName, ModelSpec
from .protocol import Logits, RunsBranches


class HostStream(HostInputs):
    def __init__(self, backend: RunsBranches, spec: ModelSpec) -> None:
        super().__init__(spec.input, spec.branches)
        self._backend = backend

    def score(self, staged: dict[BranchName, np.ndarray], slots: Slots) -> dict[BranchName, Logits]:
        return {name: self._backend.run(name, one, slots).logits for name, one in staged.items()}
