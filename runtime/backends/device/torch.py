"""Networks as PyTorch CUDA graphs, on the pipeline's buffers and stream."""

import gc
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import torch

from ...bundle.reader import Bundle
from ...bundle.settings import Precision
from ...gpu.device import Buffer, Device, Stream
from ..protocol import Loader
from ..torch_modules import Module, load_modules

WARM_UP_RUNS = 3  # cuDNN picks its kernels in these, which it cannot do during a capture


class TorchNetwork:
    def __init__(
        self, device: Device, module: Module, inputs: Mapping[str, Buffer], stream: Stream
    ) -> None:
        external = torch.cuda.ExternalStream(stream.handle)
        tensors = {name: torch.as_tensor(buffer, device="cuda") for name, buffer in inputs.items()}
        torch.cuda.synchronize()  # the weights were uploaded on torch's own stream
        with torch.cuda.stream(external):
            for _ in range(WARM_UP_RUNS):
                shapes = {name: tuple(value.shape) for name, value in module(tensors).items()}
        self.outputs = {name: device.empty(shape, np.float32) for name, shape in shapes.items()}
        targets = {name: torch.as_tensor(one, device="cuda") for name, one in self.outputs.items()}

        def run() -> None:
            for name, value in module(tensors).items():
                targets[name].copy_(value)

        self._run = run  # keeps the weights alive
        work = _captured(run, external) if device.uses_graphs else run
        self.enqueue: Callable[[], None] = partial(_enqueue, work, external)
        self.enqueue()  # a capture runs nothing, and the next network warms up on these outputs


def _captured(run: Callable[[], None], stream: torch.cuda.Stream) -> Callable[[], None]:
    """A collection could free a graph or memory, which would invalidate the capture."""
    graph, was_collecting = torch.cuda.CUDAGraph(), gc.isenabled()
    gc.disable()
    try:
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            run()
    finally:
        if was_collecting:
            gc.enable()
    return graph.replay


def _enqueue(work: Callable[[], None], stream: torch.cuda.Stream) -> None:
    with torch.cuda.stream(stream):
        work()


def torch_loader(device: Device, bundle: Bundle, precision: Precision) -> Loader:
    modules = load_modules(bundle, precision, "cuda")
    return lambda network, inputs, stream: TorchNetwork(device, modules[network], inputs, stream)
