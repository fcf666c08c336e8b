"""What the pipeline needs of a backend."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from ..manifest import Form
from ..people.actors import Slots
from ..settings import BranchName, Precision
from ..windows import Window


class Logits(NamedTuple):
    activity: np.ndarray  # [activities]
    actions: np.ndarray | None  # [slots, actions]


class BranchOutput(NamedTuple):
    maps: list[np.ndarray]  # each [1, C, H, W]
    logits: Logits


class Stream(Protocol):
    """One source's state. Windows come in order, and one may be staged while another is scored."""

    def stage(self, window: Window) -> Any:
        """Resize the frames and compute the flow."""

    def score(self, staged: Any, slots: Slots) -> dict[BranchName, Logits]:
        """Run the networks."""


class Backend(Protocol):
    name: str
    hardware: str
    precision: Precision
    form: Form

    def open_stream(self) -> Stream: ...

    def run(self, branch: BranchName, frames: np.ndarray, slots: Slots) -> BranchOutput:
        """One branch on a tensor of `InputSettings.shape`, from host to host. It serves checks."""
