"""PyTorch on the CPU."""

import numpy as np
import torch

from ..bundle import Bundle
from ..manifest import Form
from ..people.actors import Slots
from ..settings import BranchName, Precision
from .detectors import CpuDetector
from .host_stream import HostStream
from .protocol import BranchOutput, Logits
from .torch_modules import load_modules


class TorchCpu:
    name, hardware = "torch", "CPU"

    def __init__(self, bundle: Bundle, precision: Precision) -> None:
        self.precision = precision
        self.form: Form = precision
        self._bundle = bundle
        self._modules = {
            name: load_modules(bundle, name, precision, "cpu") for name in bundle.spec.branches
        }

    def open_stream(self) -> HostStream:
        return HostStream(self, self._bundle.spec)

    def open_detector(self) -> CpuDetector:
        return CpuDetector(self._bundle.graph("fp32", "detector"))  # it is stored only as ONNX

    def run(self, branch: BranchName, frames: np.ndarray, slots: Slots) -> BranchOutput:
        window, boxes, mask = (torch.tensor(a)[None] for a in (frames, slots.boxes, slots.mask))
        maps = self._modules[branch]["backbone"]({"frames": window})
        outputs = self._modules[branch]["head"](maps | {"boxes": boxes, "mask": mask})
        logits = {name: values[0].numpy() for name, values in outputs.items()}
        return BranchOutput(
            [one.float().numpy() for one in maps.values()],
            Logits(logits["activity"], logits.get("actions")),
        )
