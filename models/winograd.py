"""Winograd's minimal filtering along time: `m` steps of an `r`-tap kernel in `m + r - 1` products.

A product is a whole 2D convolution, so the sums around it cost little (Lavin and Gray, 2016).
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import torch
from numpy.polynomial.polynomial import polyfromroots, polyval
from torch import Tensor, nn
from torch.nn import functional

from .i3d import pad_same

POINTS = (0, 1, -1, 2, -2, 0.5)  # and infinity. Rounding errors grow quickly with more.


def transforms(outputs: int, taps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Aᵀ, G and Bᵀ, such that the correlation of a kernel g with steps d is Aᵀ(Gg ⊙ Bᵀd)."""
    size = outputs + taps - 1
    points = np.array(POINTS[: size - 1], float)
    basis = [polyfromroots(np.delete(points, n)) for n in range(len(points))]
    scales = [polyval(point, one) for point, one in zip(points, basis, strict=True)]

    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    data = np.vstack([*(np.append(one, 0) for one in basis), polyfromroots(points)])
    return powers(outputs).T, powers(taps) / np.append(scales, 1)[:, None], data


class WinogradConv(nn.Module):
    """A 3D convolution and its ReLU, not padded in time, from a list of steps to `outputs` steps.

    `weight` is `[out, in, T, H, W]`. A stride in time becomes channels: each phase has its own.
    """

    def __init__(self, weight: Tensor, bias: Tensor, stride: Sequence[int], outputs: int) -> None:
        super().__init__()
        self._phases, self._stride = stride[0], stride[1:]
        padded = functional.pad(weight.detach(), (0, 0, 0, 0, 0, -weight.shape[2] % self._phases))
        taps = padded.unflatten(2, (-1, self._phases)).permute(2, 0, 3, 1, 4, 5).flatten(2, 3)
        self._after, kernel, self._before = transforms(outputs, len(taps))
        kernels = torch.tensordot(torch.from_numpy(kernel), taps.double(), 1)
        self.kernels = nn.ParameterList(one.to(weight.dtype).contiguous() for one in kernels)
        self.bias = nn.Parameter(bias.detach())

    def forward(self, steps: Sequence[Tensor]) -> list[Tensor]:
        if self._phases > 1:
            steps = [*steps, *[steps[-1]] * (-len(steps) % self._phases)]  # its weights are zero
            starts = range(0, len(steps), self._phases)
            steps = [torch.cat(steps[n : n + self._phases], dim=1) for n in starts]
        products = []
        for point, (row, kernel) in enumerate(zip(self._before, self.kernels, strict=True)):
            values, padding = pad_same(_weighted(row, steps), kernel.shape[2:], self._stride)
            bias = self.bias if point == POINTS.index(1) else None  # every output has it once
            products.append(functional.conv2d(values, kernel, bias, self._stride, padding))
        return [_weighted(row, products).relu() for row in self._after]


def _weighted(weights: np.ndarray, terms: Sequence[Tensor]) -> Tensor:
    pairs = zip(weights.tolist(), terms, strict=True)
    return reduce(torch.add, (one if w == 1 else one * w for w, one in pairs if w))
