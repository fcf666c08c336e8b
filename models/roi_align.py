"""RoIAlign as two matrix products, `Wy · F · Wxᵀ`.

It equals `torchvision.ops.roi_align(aligned=True, sampling_ratio=2)` with boxes scaled by the
map's size, and exports to standard operators that every runtime builds.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

SAMPLES_PER_BIN = 2


def roi_align(maps: Sequence[Tensor], boxes: Tensor, parts: int) -> Tensor:
    """Pool `parts`² features for each box: `[B, N, parts², ΣC]`, row by row.

    `maps` are `[B, C, H, W]` and `boxes` `[B, N, 4]`, corners x1 y1 x2 y2 from 0 to 1. Later maps
    count as resized to the first (bilinear, corners aligned), which folds into the weights.
    """
    height, width = maps[0].shape[2:]
    with torch.autocast(boxes.device.type, enabled=False):  # FP16 cannot hold a box's position
        rows = _bin_weights(boxes[..., 1:2], boxes[..., 3:4], height, parts)
        columns = _bin_weights(boxes[..., 0:1], boxes[..., 2:3], width, parts)
        weights = [(_onto(rows, one.shape[2]), _onto(columns, one.shape[3])) for one in maps]
    return torch.cat([_pool(one, *pair) for one, pair in zip(maps, weights, strict=True)], dim=-1)


def _pool(features: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    batch, channels, height, width = features.shape
    actors, parts = rows.shape[1:3]
    columns = columns.to(features.dtype).reshape(batch, actors * parts, width)
    strips = columns @ features.reshape(batch, channels * height, width).mT  # [B, N·k, C·H]
    strips = strips.reshape(batch, actors, parts * channels, height)
    pooled = rows.to(strips.dtype) @ strips.mT  # [B, N, k, k·C]
    return pooled.reshape(batch, actors, parts * parts, channels)


def _bin_weights(low: Tensor, high: Tensor, cells: int, parts: int) -> Tensor:
    """How much of each cell along one axis goes into each bin: `[B, N, parts, cells]`."""
    count = parts * SAMPLES_PER_BIN
    fractions = (torch.arange(count, dtype=low.dtype, device=low.device) + 0.5) / count
    positions = (low + (high - low) * fractions) * cells - 0.5
    on_map = ((positions >= -1) & (positions <= cells)).to(low.dtype)
    weights = _interpolation(positions.clamp(0, cells - 1), cells) * on_map[..., None]
    return weights.unflatten(2, (parts, SAMPLES_PER_BIN)).mean(dim=3)


def _onto(weights: Tensor, cells: int) -> Tensor:
    """Weights over a resized axis, as weights over the `cells` that it was resized from."""
    resized = weights.shape[-1]
    if resized == cells:
        return weights
    steps = torch.arange(resized, dtype=weights.dtype, device=weights.device)
    return weights @ _interpolation(steps * ((cells - 1) / max(resized - 1, 1)), cells)


def _interpolation(positions: Tensor, cells: int) -> Tensor:
    centres = torch.arange(cells, dtype=positions.dtype, device=positions.device)
    return (1 - (positions[..., None] - centres).abs()).relu()
