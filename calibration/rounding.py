"""Weights rounded so that a layer's output changes least, rather than each weight.

Each weight's rounding error is made up for by the weights not yet rounded, as in GPTQ (Frantar et
al., 2023), and the mean error that is left moves into the bias.
"""

from collections.abc import Collection, Mapping

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import numpy_helper

from ..export.graphs import attribute
from .equalise import own_convolutions

BLOCK = 288  # inputs that make up for each other; the statistics grow with its square
PATCHES = 256  # from each run
DAMPING = 0.01
# Of the layer's largest weight. On a dead channel's own grid, its bias would overflow 32 bits.
SMALLEST_PEAK = 2e-4


class PatchStatistics:
    """The mean and covariance of the patches that a convolution's kernel is laid on."""

    def __init__(self, node: onnx.NodeProto, kernel: tuple[int, ...]) -> None:
        self._kernel, self._groups = kernel[2:], attribute(node, "group", 1)
        self._padding = np.reshape(attribute(node, "pads", [0] * 4), (2, 2)).T
        depth = int(np.prod(kernel[1:]))
        self._size = max(n for n in range(1, BLOCK + 1) if depth % n == 0)
        self._random, self._count = np.random.default_rng(0), 0
        self._sums = np.zeros((self._groups, depth // self._size, self._size))
        self._products = np.zeros((*self._sums.shape, self._size), np.float32)

    def add(self, values: np.ndarray) -> None:
        padded = np.pad(values, ((0, 0), (0, 0), *self._padding)) if self._padding.any() else values
        windows = sliding_window_view(padded, self._kernel, (2, 3)).transpose(0, 2, 3, 1, 4, 5)
        count = min(PATCHES, int(np.prod(windows.shape[:3])))
        places = tuple(self._random.integers(size, size=count) for size in windows.shape[:3])
        patches = np.ascontiguousarray(
            np.moveaxis(windows[places].reshape(count, *self._sums.shape), 0, -1)
        )
        self._sums += patches.sum(axis=-1)
        self._products += patches @ patches.swapaxes(-1, -2)
        self._count += count

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """`[groups, blocks, size]` and `[groups, blocks, size, size]`."""
        mean = self._sums / self._count
        return mean, self._products / self._count - mean[..., None] * mean[..., None, :]


Rounded = dict[str, tuple[np.ndarray, np.ndarray]]  # each convolution's kernel and bias


def round_layers(
    model: onnx.ModelProto, patches: Mapping[str, PatchStatistics], levels: int
) -> Rounded:
    """Kernels on a grid of ±`levels` steps for each output channel."""
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    rounded = {}
    for node in own_convolutions(model.graph):
        kernel, bias = (numpy_helper.to_array(constants[name]) for name in node.input[1:])
        mean, covariance = patches[node.name].moments()
        peaks = abs(kernel).max(axis=(1, 2, 3), keepdims=True)
        floor = max(SMALLEST_PEAK * peaks.max(), 1e-20)
        kernel = kernel.copy()
        kernel[peaks.ravel() < floor, 0, 0, 0] = floor
        step = np.maximum(peaks, floor) / levels
        # [groups, blocks, size, outputs of a group]
        exact = np.moveaxis((kernel / step).reshape(len(mean), -1, *mean.shape[1:]), 1, -1)
        whole = _round_together(exact, covariance, levels)
        shift = np.einsum("gbso,gbs->go", exact - whole, mean).ravel() * step.ravel()
        kernel = np.moveaxis(whole, -1, 1).reshape(kernel.shape) * step
        rounded[node.name] = kernel.astype(np.float32), (bias + shift).astype(np.float32)
    return rounded


def with_layers(source: onnx.ModelProto, rounded: Rounded, but: Collection[str]) -> onnx.ModelProto:
    model = onnx.ModelProto()
    model.CopyFrom(source)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.name in rounded and node.name not in but:
            for name, values in zip(node.input[1:], rounded[node.name], strict=True):
                constants[name].CopyFrom(numpy_helper.from_array(values, name))
    return model


def _round_together(exact: np.ndarray, covariance: np.ndarray, levels: int) -> np.ndarray:
    size = covariance.shape[-1]
    variances = np.einsum("...ii->...i", covariance)
    order = np.argsort(-variances, axis=-1)  # the inputs that matter most get the most help
    ordered = np.take_along_axis(covariance, order[..., None], -2)
    ordered = np.take_along_axis(ordered, order[..., None, :], -1)
    # Rounding in the sums can leave a nearly constant input with a covariance below zero.
    floor = np.maximum(-np.linalg.eigvalsh(ordered)[..., 0], 0) * 2 + 1e-12
    ordered += (DAMPING * abs(variances).mean(axis=-1) + floor)[..., None, None] * np.eye(size)
    factor = np.linalg.cholesky(np.linalg.inv(ordered)).astype(np.float32)
    weights = np.take_along_axis(exact, order[..., None], -2)
    whole, errors = np.empty_like(weights), np.empty_like(weights)
    for n in range(size):
        wanted = weights[..., n, :] - (factor[..., n : n + 1, :n] @ errors[..., :n, :])[..., 0, :]
        # The largest weight stays, as the quantiser finds the grid from it.
        is_peak = abs(weights[..., n, :]) > levels - 1e-3
        whole[..., n, :] = (
            np.where(is_peak, weights[..., n, :], wanted).round().clip(-levels, levels)
        )
        errors[..., n, :] = (wanted - whole[..., n, :]) / factor[..., n, n, None]
    return np.take_along_axis(whole, np.argsort(order, axis=-1)[..., None], -2)
