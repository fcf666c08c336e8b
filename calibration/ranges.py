"""The range of every tensor in a graph, over many inputs, in constant memory."""

from collections.abc import Mapping
from typing import Literal, get_args

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from scipy.stats import entropy

from ..export.graphs import shapes_in
from ..runtime.backends.host.sessions import CpuSession
from .equalise import own_convolutions
from .rounding import PatchStatistics

Method = Literal["minmax", "percentile", "entropy"]
METHODS: tuple[Method, ...] = get_args(Method)
Ranges = dict[str, tuple[float, float]]

PERCENTILE = 99.999
SAMPLED = 1 << 14  # values of each tensor in each run
# Magnitudes are counted in bins of equal ratio, so no first pass is needed to place them.
BINS_PER_OCTAVE, LOWEST_OCTAVE, OCTAVES = 32, -24, 48
EDGES = 2.0 ** (LOWEST_OCTAVE + np.arange(OCTAVES * BINS_PER_OCTAVE + 1) / BINS_PER_OCTAVE)
LEVELS = 128


class RangeRecorder:
    """Stands in for a network, and remembers the spread of all that it computes."""

    def __init__(
        self, graph: onnx.ModelProto, method: Method = "minmax", patches: bool = False
    ) -> None:
        model, self._method = onnx.ModelProto(), method
        model.CopyFrom(graph)
        self._outputs = [value.name for value in model.graph.output]
        sizes = {name: np.prod(shape) for name, shape in shapes_in(graph).items()}
        kernels = {tensor.name: tuple(tensor.dims) for tensor in graph.graph.initializer}
        self._layers = {node.name: node.input[0] for node in own_convolutions(graph.graph)}
        self.peaks: dict[str, np.ndarray] = {}  # of each channel that a convolution reads
        self.patches = {
            node.name: PatchStatistics(node, kernels[node.input[1]])
            for node in own_convolutions(graph.graph)
            if patches
        }
        for name in set(self._layers.values()) - {*self._outputs}:
            model.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
        for name, size in sizes.items():
            _watch(model.graph, name, "ReduceMin", [name], keepdims=0)
            _watch(model.graph, name, "ReduceMax", [name], keepdims=0)
            if method != "minmax" and size:
                _sample(model.graph, name, int(size))
        self._names, self._session = list(sizes), CpuSession(model.SerializeToString())
        self._low = self._high = np.zeros(len(sizes))
        self._counts = {name: np.zeros(len(EDGES) - 1) for name in sizes}

    def __call__(self, feed: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        results = self._session(feed)
        self._low = np.minimum(self._low, [results[f"{n}.ReduceMin"] for n in self._names])
        self._high = np.maximum(self._high, [results[f"{n}.ReduceMax"] for n in self._names])
        for name, counts in self._counts.items():
            if (values := results.get(f"{name}.Gather")) is not None:
                octaves = np.log2(abs(values[np.isfinite(values) & (values != 0)])) - LOWEST_OCTAVE
                bins = (octaves * BINS_PER_OCTAVE).astype(int).clip(0, len(counts) - 1)
                counts += np.bincount(bins, minlength=len(counts))
        for name in set(self._layers.values()):
            peaks = np.maximum(
                results[name].max(axis=(0, 2, 3)), -results[name].min(axis=(0, 2, 3))
            )
            self.peaks[name] = np.maximum(self.peaks.get(name, 0), peaks)
        for layer, statistics in self.patches.items():
            statistics.add(results[self._layers[layer]])
        return {name: results[name] for name in self._outputs}

    def extremes(self) -> Ranges:
        """Each includes zero, which padding needs."""
        return dict(zip(self._names, zip(self._low, self._high, strict=True), strict=True))

    def ranges(self) -> Ranges:
        """The extremes, cut to what the method keeps."""
        ranges = self.extremes()
        for name, (low, high) in ranges.items():
            if (counts := self._counts[name]).any():
                choose = _percentile if self._method == "percentile" else _least_divergence
                limit = choose(np.append(0, counts.cumsum()) / counts.sum())
                ranges[name] = max(low, -limit), min(high, limit)
        return ranges


def _watch(
    graph: onnx.GraphProto, tensor: str, operator: str, inputs: list[str], **options: int
) -> None:
    graph.node.append(helper.make_node(operator, inputs, [f"{tensor}.{operator}"], **options))  # type: ignore[arg-type]
    graph.output.append(
        helper.make_tensor_value_info(f"{tensor}.{operator}", TensorProto.FLOAT, None)
    )


def _sample(graph: onnx.GraphProto, tensor: str, size: int) -> None:
    places = np.sort(np.random.default_rng(size).integers(0, size, min(size, SAMPLED)))
    for role, values in (("places", places.astype(np.int32)), ("length", np.array([size]))):
        graph.initializer.append(numpy_helper.from_array(values, f"{tensor}.{role}"))
    graph.node.append(helper.make_node("Reshape", [tensor, f"{tensor}.length"], [f"{tensor}.flat"]))
    _watch(graph, tensor, "Gather", [f"{tensor}.flat", f"{tensor}.places"])


def _percentile(below: np.ndarray, percent: float = PERCENTILE) -> float:
    """`below` is the share of the magnitudes under each of `EDGES`."""
    return float(EDGES[np.searchsorted(below, percent / 100 - 1e-12)])


def _least_divergence(below: np.ndarray) -> float:
    """The limit at which `LEVELS` steps lose the least information, as Kullback-Leibler counts."""

    def divergence(limit: float) -> float:
        shares = np.diff(np.interp(np.linspace(0, limit, 8 * LEVELS + 1), EDGES, below))
        shares = shares.reshape(LEVELS, -1)
        filled = shares > 0
        rounded = filled * (shares.sum(axis=1) / np.maximum(filled.sum(axis=1), 1))[:, None]
        shares[-1, -1] += max(1 - shares.sum(), 0)  # what is clipped
        return float(entropy(shares.ravel(), rounded.ravel() + 1e-12))

    limits = np.geomspace(_percentile(below, 99), _percentile(below, 100), 32)
    return float(min(limits, key=divergence))
