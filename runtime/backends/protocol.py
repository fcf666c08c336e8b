"""What the pipeline needs of a backend."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..bundle.manifest import Form
from ..bundle.reader import Bundle
from ..bundle.settings import BranchName, Precision
from ..frames.windows import Window
from ..gpu.device import Buffer, Stream
from ..people.actors import Slots


class Logits(NamedTuple):
    activity: np.ndarray  # [activities]
    actions: np.ndarray | None  # [slots, actions]


BranchLogits = dict[BranchName, Logits]


class BranchOutput(NamedTuple):
    maps: list[np.ndarray]  # each [1, C, H, W]
    logits: Logits


class Network(Protocol):
    """A graph that is bound to its input buffers and its stream."""

    outputs: dict[str, Buffer]
    enqueue: Callable[[], None]


Loader = Callable[[str, Mapping[str, Buffer], Stream], Network]
HostNetwork = Callable[[Mapping[str, np.ndarray]], dict[str, np.ndarray]]


class Scorer(Protocol):
    """One source's state. One window may be prepared while the one before it is scored."""

    def prepare(self, window: Window) -> Any:
        """Resize the frames and compute the flow."""

    def score(self, prepared: Any, subjects: Sequence[Slots]) -> list[BranchLogits]:
        """One pass of each backbone, and one of each head for each subject."""


class Backend(Protocol):
    name: str
    hardware: str
    precision: Precision
    form: Form
    bundle: Bundle

    def open_scorer(self, branches: Collection[BranchName] | None = None) -> Scorer:
        """For these branches, or for all."""

    def load_auxiliary(self, name: str) -> HostNetwork: ...

    def run(self, branch: BranchName, frames: np.ndarray, slots: Slots) -> BranchOutput:
        """One branch on a tensor of `InputSettings.shape`, from host to host, with no state."""
