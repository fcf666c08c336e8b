"""The branch that sees no picture: each actor's place, size and motion go through the graphs."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .backbone import Backbone
from .head import Head
from .part_graph import PartGraph

SMALLEST = 1e-3  # of a box's side, so that an empty slot has a logarithm
TYPICAL = (0.05, 0.2)  # a person's width and height, in pictures
PLACE_SCALE, FASTEST = 4.0, 5.0  # the latter in heights of the person a second


class NoBackbone(Backbone):
    def __init__(self, channels: int) -> None:
        super().__init__(None, [0.0], [1.0])
        self.channels = channels

    def extract(self, frames: Tensor) -> list[Tensor]:
        return []


class TracksHead(Head):
    def __init__(self, graph: PartGraph, **settings: Any) -> None:
        super().__init__(graph, **settings)
        self.typical = nn.Buffer(torch.tensor(TYPICAL))
        self.shape = nn.Linear(8, graph.channels)
        # From zero, so that a model that was trained on boxes that are not tracked ignores motion.
        self.motion = nn.Parameter(torch.zeros(4, graph.channels))
        self.mix = nn.Linear(graph.channels, graph.channels)

    def forward(  # type: ignore[override]
        self, maps: Sequence[Tensor], boxes: Tensor, mask: Tensor, motion: Tensor
    ) -> tuple[Tensor, ...]:
        """There are no `maps`. `motion` is `[B, N, 2]`, in pictures a second."""
        sizes = (boxes[..., 2:] - boxes[..., :2]).clamp(min=SMALLEST)
        centres = ((boxes[..., :2] + boxes[..., 2:]) / 2 - 0.5) * PLACE_SCALE
        shape = torch.cat([centres, (sizes / self.typical).log()], dim=-1)
        pace = (motion / sizes[..., 1:]).clamp(-FASTEST, FASTEST)
        actors = self.shape(_and_relative(shape, mask)) + _and_relative(pace, mask) @ self.motion
        return self.classify(self.mix(actors.relu()).relu()[:, :, None], boxes, mask)


def _and_relative(values: Tensor, mask: Tensor) -> Tensor:
    """`[B, N, C]`, and beside it each actor's difference from the group's mean."""
    shares = mask / mask.sum(dim=1, keepdim=True).clamp(min=1)
    return torch.cat([values, 2 * (values - shares[:, None] @ values)], dim=-1)
