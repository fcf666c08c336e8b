"""Everything after the backbone: RoIAlign, the graphs, and the two classifiers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .part_graph import PartGraph
from .roi_align import roi_align

TIE = 1e-6  # centres that are equal in pixels may differ by a rounding once scaled to 0..1


class Head(nn.Module):
    def __init__(
        self,
        graph: PartGraph,
        *,
        parts: int,
        features: int,
        sides: bool,
        activities: int,
        actions: int,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.parts, self.sides = parts, sides
        self.graphs = graph
        self.embed = nn.Linear(parts * parts * graph.channels, features)
        self.dropout = nn.Dropout(dropout)
        self.activity = nn.Linear(features * (2 if sides else 1), activities)
        self.action = nn.Linear(features, actions) if actions else None

    def forward(self, maps: Sequence[Tensor], boxes: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """Activity logits `[B, activities]`, then, if the model has actions, `[B, N, actions]`.

        `boxes` is `[B, N, 4]`, corners from 0 to 1; `mask` is `[B, N]`, 1 where a slot is used.
        """
        return self.classify(roi_align(maps, boxes, self.parts), boxes, mask)

    def classify(self, parts: Tensor, boxes: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """The same from pooled parts, `[B, N, P, C]`."""
        parts = self.graphs(parts, boxes, mask).features
        actors = self.dropout(self.embed(parts.flatten(2)).relu())  # [B, N, d]
        teams = side_masks(boxes, mask) if self.sides else mask[:, None]  # [B, teams, N]
        # After the ReLU, zeroing an actor takes it out of the maximum.
        group = (actors[:, None] * teams[..., None].to(actors.dtype)).amax(dim=2).flatten(1)
        if self.action is None:
            return (self.activity(group),)
        return self.activity(group), self.action(actors)


def side_masks(boxes: Tensor, mask: Tensor) -> Tensor:
    """Who is at or left of the median centre, and who at or right of it: `[B, 2, N]`.

    An actor is at most the median when fewer than half are strictly to its left: no sort needed.
    """
    centres = boxes[..., 0] + boxes[..., 2]
    lead = centres[:, :, None] - centres[:, None, :]
    beyond = (torch.stack([lead, -lead], dim=1) > TIE).to(mask.dtype) * mask[:, None, None]
    half = mask.sum(dim=1)[:, None, None] / 2
    return (beyond.sum(dim=-1) < half).to(mask.dtype) * mask[:, None]
