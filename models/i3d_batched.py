"""A stage of the streaming I3D that gives several steps at once, in about half the products.

Every step is a tensor of its own, so none is copied to join the others.
"""

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional

from .i3d import Mixed
from .i3d_planar import PlanarI3D, PlanarUnit, channels_first, channels_last
from .winograd import WinogradConv


class BatchedStage(nn.Module):
    """Its steps, in and out, are those of the network's plain stage at this level."""

    def __init__(self, network: PlanarI3D, level: int, count: int) -> None:
        super().__init__()
        layers = network.stage_layers()[level]
        self.network, self._level = network, level
        self.block = _Mixed(layers[0], count) if isinstance(layers[0], Mixed) else None
        layers = layers[1:] if self.block else layers
        self.layers = nn.ModuleList(_winograd(one, count) for one in layers)

    def forward(self, *given: Tensor) -> list[Tensor]:
        prepare = channels_first if self._level else self.network.normalise
        steps = self.block(given) if self.block else [prepare(one) for one in given]
        for layer in self.layers:
            steps = layer(steps) if isinstance(layer, WinogradConv) else [*map(layer, steps)]
        return [channels_last(one) for one in steps]


def _winograd(layer: nn.Module, count: int) -> nn.Module:
    if not isinstance(layer, PlanarUnit) or layer.kernel[0] == 1:
        return layer
    weight = layer.weight.unflatten(1, (layer.kernel[0], -1)).transpose(1, 2)
    return WinogradConv(weight, layer.bias, layer.stride, count)


class _Mixed(nn.Module):
    """It takes steps with their channels last."""

    def __init__(self, block: Mixed, count: int) -> None:
        super().__init__()
        siblings = [one.state_dict() for one in (block.b0, block.b1a, block.b2a)]
        self._widths = [len(one["bias"]) for one in siblings]
        self.weight, self.bias = (
            nn.Parameter(torch.cat([one[role] for one in siblings])) for role in ("weight", "bias")
        )
        self.b1, self.b2 = _winograd(block.b1b, count), _winograd(block.b2b, count)
        self.b3 = nn.Sequential(block.b3a, block.b3b)

    def forward(self, steps: Sequence[Tensor]) -> list[Tensor]:
        merged = (functional.conv2d(channels_first(one), self.weight, self.bias) for one in steps)
        b0, b1, b2 = zip(*(one.relu().split(self._widths, dim=1) for one in merged), strict=True)
        largest = (reduce(torch.maximum, steps[n : n + 3]) for n in range(len(steps) - 2))
        b3 = [self.b3(channels_first(one)) for one in largest]
        paths = b0[1:-1], self.b1(b1), self.b2(b2), b3
        return [torch.cat(parts, dim=1) for parts in zip(*paths, strict=True)]
