"""Where training runs: one device, or one for each process that `torchrun` starts."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("cpu")


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


@contextmanager
def process_group() -> Iterator[None]:
    """Join the other processes, if there are any."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    if best_device().type == "cuda":
        torch.cuda.set_device(best_device())
    distributed.init_process_group("nccl" if best_device().type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def summed(values: Tensor) -> Tensor:
    """Over all processes. Gradients flow back through it."""
    return _Sum.apply(values) if world_size() > 1 else values


def shared_batch_norm() -> AbstractContextManager[object]:
    """Normalise over the whole batch, however many processes hold a piece of it."""
    return _SharedBatchNorm() if world_size() > 1 else nullcontext()


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(_context: Any, values: Tensor) -> Tensor:
        distributed.all_reduce(total := values.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return _Sum.forward(context, gradients[0])


class _SharedBatchNorm(TorchFunctionMode):
    """torch's SyncBatchNorm runs only on GPUs, and would drop the activation of timm's norms."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        options = kwargs or {}
        if function is not functional.batch_norm or not options["training"]:
            return function(*args, **options)
        values, running_mean, running_var = args[0].transpose(1, -1).float(), args[1], args[2]
        axes = list(range(values.ndim - 1))
        count = summed(values.new_tensor(values[..., 0].numel()))
        mean = summed(values.sum(axes)) / count
        variance = summed((values - mean).square().sum(axes)) / count
        with torch.no_grad():
            running_mean.lerp_(mean, options["momentum"])
            running_var.lerp_(variance * count / (count - 1), options["momentum"])
        scale = (variance + options["eps"]).rsqrt() * options["weight"]
        return ((values - mean) * scale + options["bias"]).transpose(1, -1).to(args[0].dtype)
