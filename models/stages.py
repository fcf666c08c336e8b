"""A backbone cut into stages that stream."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from torch import Tensor, nn


class Stage(NamedTuple):
    """Takes `span` frames, or outputs of the stage before, that lie `spacing` frames apart.

    Each input is `[1, span, C, H, W]`, and each output `[1, C', H', W']`. A chain may keep
    its channels last, but for its frames and its final maps.
    """

    module: nn.Module
    span: int
    spacing: int


class Part(nn.Module):
    """A function of `owner` as a module, so that it can be traced with its weights."""

    def __init__(self, owner: nn.Module, function: Callable[..., Sequence[Tensor]]) -> None:
        super().__init__()
        self.owner, self._function = owner, function

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        return list(self._function(*inputs))
