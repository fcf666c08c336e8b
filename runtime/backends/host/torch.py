"""Networks in PyTorch on the CPU."""

from collections.abc import Mapping

import numpy as np
import torch

from ...bundle.reader import Bundle
from ...bundle.settings import Precision
from ..protocol import HostNetwork
from ..torch_modules import load_modules
from .backend import HostBackend
from .onnxruntime import load_network


def torch_cpu(bundle: Bundle, precision: Precision) -> HostBackend:
    modules = load_modules(bundle, precision, "cpu")

    def load(network: str) -> HostNetwork:
        if network not in modules:  # a detector or segmenter is stored only as ONNX
            return load_network(bundle, "fp32", network)

        def run(feed: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
            outputs = modules[network]({name: torch.from_numpy(one) for name, one in feed.items()})
            return {name: one.float().numpy() for name, one in outputs.items()}

        return run

    return HostBackend("torch", load, bundle, precision, precision)
