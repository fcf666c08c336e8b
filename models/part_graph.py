"""The intra-actor graph and the visual and location graphs between actors.

Features are `[B, N, P, C]`: N actor slots of P parts. `mask` is `[B, N]`, 1 where a slot is used.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

LOCATION_SCALE = 10.0
LEAKY_SLOPE = 0.2
FIRST_GAIN = 1e-3  # at exactly 0, the ReLU would pass no gradient
ABSENT = -1e4  # softmax gives it exactly 0, and unlike -inf it is safe in FP16 with nobody present


class GraphOutput(NamedTuple):
    features: Tensor
    intra: Tensor | None  # [B, N, P, P]: from part j to part i
    visual: Tensor | None  # [B, P, N, N]: from actor j to actor i
    location: Tensor | None  # [B, 1, N, N]: the same for every part


class PartGraph(nn.Module):
    """Products that share an input are one matrix, in training as in the exported graph.

    A `gated` graph's messages have a learned gain, so it adds to the features only what training
    asks for. As g·ReLU(z) = ReLU(g·z) for g ≥ 0, the gain folds into the matrix.
    """

    def __init__(
        self,
        channels: int,
        embedding: int,
        *,
        intra: bool,
        visual: bool,
        location: bool,
        gated: bool = False,
    ) -> None:
        super().__init__()
        self.channels = channels
        self.has_intra, self.has_visual, self.has_location = intra, visual, location
        self.gains = nn.Parameter(torch.full((3,), FIRST_GAIN)) if gated else None
        if intra:
            self.phi = _weight(embedding, channels, fan_in=channels)
            self.h = _weight(2, embedding, fan_in=2 * embedding)
            self.w_intra = _weight(channels, channels, fan_in=channels)
        if visual:
            self.mutual = _weight(channels, channels, fan_in=channels)
            self.w_visual = _weight(channels, channels, fan_in=channels)
        if location:
            self.w_location = _weight(channels, channels, fan_in=channels)

    def intra_matrix(self) -> Tensor:
        """`[W_intra | φᵀh_i | φᵀh_j]`: `[C, C + 2]`."""
        return torch.cat([self._gated(self.w_intra, 0), (self.h @ self.phi).T], dim=1)

    def inter_matrix(self) -> Tensor:
        """`[M | W_visual | W_location]`, less the graphs that are off.

        M is stored times C. Adam moves every entry by about the learning rate, so on M itself one
        step would saturate the tanh however small M started.
        """
        blocks = []
        if self.has_visual:
            blocks += [self.mutual / self.channels, self._gated(self.w_visual, 1)]
        if self.has_location:
            blocks.append(self._gated(self.w_location, 2))
        return torch.cat(blocks, dim=1)

    def _gated(self, weight: Tensor, graph: int) -> Tensor:
        return weight if self.gains is None else weight * self.gains[graph].abs()

    def forward(self, parts: Tensor, boxes: Tensor, mask: Tensor) -> GraphOutput:
        intra = visual = location = None
        if self.has_intra:
            messages, own, other = (parts @ self.intra_matrix()).split([self.channels, 1, 1], -1)
            intra = functional.leaky_relu(own + other.mT, LEAKY_SLOPE).softmax(dim=-1)
            parts = (intra @ messages).relu() + parts
        features = parts
        if self.has_visual or self.has_location:
            projected = (parts @ self.inter_matrix()).split(self.channels, dim=-1)
            absent = ((1 - mask) * ABSENT)[:, None, None, :]
            if self.has_visual:
                visual = (_likeness(projected[0], parts) + absent).softmax(dim=-1)
                features = features + _gather(visual, projected[1])
            if self.has_location:
                location = (_nearness(boxes) + absent).softmax(dim=-1)
                features = features + _gather(location, projected[-1])
        return GraphOutput(features, intra, visual, location)


class FoldedPartGraph(PartGraph):
    """The inference form: it stores the two matrices instead of building them."""

    def __init__(self, graph: PartGraph) -> None:
        super().__init__(graph.channels, 0, intra=False, visual=False, location=False)
        self.has_intra, self.has_visual = graph.has_intra, graph.has_visual
        self.has_location = graph.has_location
        if graph.has_intra:
            self.intra = nn.Parameter(graph.intra_matrix().detach())
        if graph.has_visual or graph.has_location:
            self.inter = nn.Parameter(graph.inter_matrix().detach())

    def intra_matrix(self) -> Tensor:
        return self.intra

    def inter_matrix(self) -> Tensor:
        return self.inter


def _weight(rows: int, columns: int, fan_in: int) -> nn.Parameter:
    bound = fan_in**-0.5
    return nn.Parameter(torch.empty(rows, columns).uniform_(-bound, bound))


def _likeness(queries: Tensor, parts: Tensor) -> Tensor:
    """`S[i, j, p] = mean_k tanh(x[i, k] M x[j, p]ᵀ)`, as `[B, P, N, N]`."""
    batch, actors, count, _ = parts.shape
    pairs = (queries.flatten(1, 2) @ parts.flatten(1, 2).mT).tanh()
    scores = pairs.reshape(batch, actors, count, actors * count).mean(dim=2)
    return scores.reshape(batch, actors, actors, count).permute(0, 3, 1, 2)


def _nearness(boxes: Tensor) -> Tensor:
    """`S[i, j] = exp(-|c_i - c_j|² / 2)`, as `[B, 1, N, N]`."""
    centres = (boxes[..., :2] + boxes[..., 2:]) * (LOCATION_SCALE / 2)
    offsets = centres[:, :, None] - centres[:, None]
    return (-0.5 * (offsets * offsets).sum(dim=-1)).exp()[:, None]


def _gather(graph: Tensor, messages: Tensor) -> Tensor:
    """Pass messages between the same part of every actor."""
    return (graph.to(messages.dtype) @ messages.transpose(1, 2)).relu().transpose(1, 2)
