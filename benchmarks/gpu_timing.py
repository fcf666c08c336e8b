"""How `gpu_checks.py` times work and reports it, and what its PyTorch peers share."""

import json
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import torch
from torch.utils.flop_counter import FlopCounterMode

from groupact.runtime.gpu.cuda import CudaDevice
from groupact.runtime.gpu.device import Buffer, Stream
from plain_flow import PLAIN_KERNELS

Work = Callable[[], object]


def report(name: str, value: float, unit: str, target: str = "") -> None:
    figure = {"figure": name, "value": round(value, 4), "unit": unit, "target": target}
    print(json.dumps(figure), flush=True)


class Bench:
    """In a rehearsal, work runs once, and the peers run on the CPU and are not compiled."""

    def __init__(self, is_rehearsal: bool) -> None:
        self.is_rehearsal, self.device = is_rehearsal, CudaDevice(PLAIN_KERNELS)
        self.place = "cpu" if is_rehearsal and not torch.cuda.is_available() else "cuda"

    def mean_ms(self, enqueue: Work, repeats: int = 200) -> float:
        """The mean over back-to-back runs, with one wait for the whole GPU at each end."""
        warm_up, repeats = (0, 1) if self.is_rehearsal else (3, repeats)
        for _ in range(warm_up):
            enqueue()
        self.device.driver.Context.synchronize()
        started = time.perf_counter()
        for _ in range(repeats):
            enqueue()
        self.device.driver.Context.synchronize()
        return 1000 * (time.perf_counter() - started) / repeats

    def floor_ms(self, work: Work | None, moved_bytes: float) -> float:
        """The least time that this GPU's measured FP16 rate and bandwidth allow."""
        with FlopCounterMode(display=False) as counter:
            if work:
                work()
        side = 64 if self.is_rehearsal else 4096
        square = torch.ones(side, side, dtype=torch.half, device=self.place)
        block = torch.empty(16 * side**2, dtype=torch.uint8, device=self.place)
        per_operation = self.mean_ms(lambda: square @ square, 20) / (2 * side**3)
        per_byte = self.mean_ms(block.clone, 20) / (2 * block.numel())
        return max(counter.get_total_flops() * per_operation, moved_bytes * per_byte)

    def in_half(self, module: Callable[..., object], *inputs: object) -> object:
        with torch.autocast(self.place, torch.half, cache_enabled=False):
            return module(*inputs)

    def compiled(self, module: torch.nn.Module) -> Callable[..., object]:
        return torch.compile(module, disable=self.is_rehearsal)

    def as_graph(self, work: Work) -> Work:
        self.mean_ms(work, 1)
        if self.place == "cpu":
            return work
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            work()
        return graph.replay

    def torch_on(self, stream: Stream) -> AbstractContextManager[object]:
        if self.place == "cpu":
            return nullcontext()
        return torch.cuda.stream(torch.cuda.ExternalStream(stream.handle))

    def as_tensor(self, buffer: Buffer, stream: Stream) -> torch.Tensor:
        if self.place == "cpu":
            return torch.from_numpy(self.device.read(buffer, stream))
        return torch.as_tensor(buffer, device="cuda")
