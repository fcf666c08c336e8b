"""What every backbone takes and gives."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Backbone(nn.Module):
    """Frames `[B, T, C, H, W]` to a list of maps `[B, C', H', W']` with `channels` in all.

    Frames come raw, as uint8 RGB or as flow in pixels, so that normalisation is exported too.
    """

    channels: int
    mean: Tensor
    std: Tensor

    def __init__(
        self, flow_limit: float | None, mean: Sequence[float], std: Sequence[float]
    ) -> None:
        """`mean` and `std` are in the units of the raw input."""
        super().__init__()
        self.flow_limit = flow_limit
        self.register_buffer("mean", torch.tensor(mean).reshape(-1, 1, 1))
        self.register_buffer("std", torch.tensor(std).reshape(-1, 1, 1))

    def normalise(self, frames: Tensor) -> Tensor:
        values = frames.to(self.mean.dtype)
        if self.flow_limit is not None:
            values = values.clamp(-self.flow_limit, self.flow_limit)
        return (values - self.mean) * self.std.reciprocal()

    def load_pretrained(self, weights: dict[str, Tensor]) -> None:
        """Start from a classification network's weights, under their usual names."""
        raise NotImplementedError


def load_subset(module: nn.Module, weights: dict[str, Tensor]) -> None:
    """Load all that `module` needs, and ignore the layers beyond its last."""
    for name, tensor in module.state_dict().items():
        if name.endswith("num_batches_tracked"):
            continue
        if name not in weights:
            raise ValueError(f"it has no {name}")
        if weights[name].shape != tensor.shape:
            raise ValueError(f"{name} is {list(weights[name].shape)}, not {list(tensor.shape)}")
    module.load_state_dict(weights, strict=False)
