"""ONNX Runtime on the CPU."""

from typing import Any

import numpy as np

from ..bundle import Bundle
from ..manifest import Form
from ..people.actors import Slots
from ..settings import BranchName, Precision
from .detectors import CpuDetector
from .host_stream import HostStream
from .protocol import BranchOutput, Logits
from .sessions import cpu_session


def head_feed(maps: list[np.ndarray], slots: Slots) -> dict[str, np.ndarray]:
    feed = {f"map{index}": one for index, one in enumerate(maps)}
    return feed | {"boxes": slots.boxes[None], "mask": slots.mask[None]}


def run_graphs(backbone: Any, head: Any, frames: np.ndarray, slots: Slots) -> BranchOutput:
    maps = backbone.run(None, {"frames": frames[None]})
    activity, *actions = head.run(None, head_feed(maps, slots))
    return BranchOutput(maps, Logits(activity[0], actions[0][0] if actions else None))


class OnnxRuntimeCpu:
    name, hardware = "onnxruntime", "CPU"

    def __init__(self, bundle: Bundle, precision: Precision, form: Form | None = None) -> None:
        self.precision = precision
        self.form: Form = form or ("uint8" if precision == "int8" else precision)
        self._bundle = bundle
        self._sessions = {
            branch: [
                cpu_session(bundle.graph(self.form, f"{branch}.{part}"))
                for part in ("backbone", "head")
            ]
            for branch in bundle.spec.branches
        }
        for branch, (backbone, head) in self._sessions.items():
            frames, mask = backbone.get_inputs()[0], head.get_inputs()[-1]
            settings = bundle.spec.input
            bundle.check_fit(f"{branch}.backbone", frames.shape, (1, *settings.shape(branch)))
            bundle.check_fit(f"{branch}.head", mask.shape, (1, settings.actors))

    def open_stream(self) -> HostStream:
        return HostStream(self, self._bundle.spec)

    def open_detector(self) -> CpuDetector:
        return CpuDetector(self._bundle.graph(self.form, "detector"))

    def run(self, branch: BranchName, frames: np.ndarray, slots: Slots) -> BranchOutput:
        backbone, head = self._sessions[branch]
        return run_graphs(backbone, head, frames, slots)
