"""What the pipeline needs of a backend."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..bundle.manifest import Form
from ..bundle.settings import BranchName, Precision
from ..frames.windows import Window
from ..gpu.device import Buffer, Queue
from ..people.actors import Slots
from ..people.detector import Detector
from ..people.masks import Masker


class Logits(NamedTuple):
    activity: np.ndarray  # [activities]
    actions: np.ndarray | None  # [slots, actions]


class BranchOutput(NamedTuple):
    maps: list[np.ndarray]  # each [1, C, H, W]
    logits: Logits


class Network(Protocol):
    """A graph that is bound to its input buffers and its queue."""

    outputs: dict[str, Buffer]
    enqueue: Callable[[], None]


Loader = Callable[[str, Mapping[str, Buffer], Queue], Network]
HostNetwork = Callable[[Mapping[str, np.ndarray]], dict[str, np.ndarray]]


class Scorer(Protocol):
    """One source's state. One window may be prepared while the one before it is scored."""

    def prepare(self, window: Window) -> Any:
        """Resize the frames and compute the flow."""

    def score(self, prepared: Any, slots: Slots) -> dict[BranchName, Logits]:
        """Run the networks."""


class Backend(Protocol):
    name: str
    hardware: str
    precision: Precision
    form: Form

    def open_scorer(self) -> Scorer: ...

    def open_detector(self) -> Detector: ...

    def open_segmenter(self) -> Masker: ...

    def run(self, branch: BranchName, frames: np.ndarray, slots: Slots) -> BranchOutput:
        """One branch on a tensor of `InputSettings.shape`, from host to host, with no state."""
