"""Networks as PyTorch CUDA graphs, on the pipeline's buffers and stream."""

from collections.abc import Callable, Mapping

import numpy as np
import torch

from ...bundle.reader import Bundle
from ...bundle.settings import Precision
from ...gpu.device import Buffer, Device, Queue
from ..protocol import Loader
from ..torch_modules import Module, load_modules

WARM_UP_RUNS = 3  # cuDNN picks its kernels in these, which it cannot do during a capture


class TorchNetwork:
    def __init__(
        self, device: Device, module: Module, inputs: Mapping[str, Buffer], queue: Queue
    ) -> None:
        self._module, self._stream = module, torch.cuda.ExternalStream(queue.handle)
        tensors = {name: torch.as_tensor(buffer, device="cuda") for name, buffer in inputs.items()}
        torch.cuda.synchronize()  # the weights were uploaded on torch's own stream
        with torch.cuda.stream(self._stream):
            for _ in range(WARM_UP_RUNS):
                shapes = {name: tuple(value.shape) for name, value in module(tensors).items()}
        self.outputs = {name: device.empty(shape, np.float32) for name, shape in shapes.items()}
        targets = {name: torch.as_tensor(one, device="cuda") for name, one in self.outputs.items()}
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
            for name, value in module(tensors).items():
                targets[name].copy_(value)
        self.enqueue: Callable[[], None] = self._replay

    def _replay(self) -> None:
        with torch.cuda.stream(self._stream):
            self._graph.replay()


def torch_loader(device: Device, bundle: Bundle, precision: Precision) -> Loader:
    modules = load_modules(bundle, precision, "cuda")
    return lambda network, inputs, queue: TorchNetwork(device, modules[network], inputs, queue)
