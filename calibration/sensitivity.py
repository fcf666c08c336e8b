"""How much INT8 in one convolution alone changes a network's output."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from ..runtime.backends.sessions import CpuSession
from ..runtime.probe import relative_error
from .int8 import WEIGHT_BITS
from .ranges import Ranges

Feed = Mapping[str, np.ndarray]


def layer_sensitivity(
    source: onnx.ModelProto, ranges: Ranges, feeds: Sequence[Feed]
) -> dict[str, float]:
    """The relative error of the outputs for each convolution's node, in the graph's order."""
    layers = [node.name for node in source.graph.node if node.op_type == "Conv"]
    if not layers:
        return {}
    session = CpuSession(_with_switches(source, ranges).SerializeToString())

    def outputs(chosen: str | None) -> np.ndarray:
        switches = {f"{layer}.on": np.array(layer == chosen) for layer in layers}
        runs = (session({**feed, **switches}).values() for feed in feeds)
        return np.concatenate([one.ravel() for run in runs for one in run])

    exact = outputs(None)
    return {layer: relative_error(outputs(layer), exact) for layer in layers}


def _with_switches(source: onnx.ModelProto, ranges: Ranges) -> onnx.ModelProto:
    """One graph for all the trials: an input for each layer turns its rounding on."""
    model = onnx.ModelProto()
    model.CopyFrom(source)
    graph, nodes = model.graph, []
    weights = {tensor.name: tensor for tensor in source.graph.initializer}
    rectified = {n.input[0]: n.output[0] for n in graph.node if n.op_type in ("Relu", "Clip")}

    def switch(
        layer: str, role: str, tensor: str, result: str, scale: np.ndarray, zero: np.ndarray
    ) -> str:
        stem = f"{layer}.{role}"
        grid = [f"{stem}.scale", f"{stem}.zero"]
        values = np.maximum(scale, 1e-20).astype(np.float32), zero
        graph.initializer.extend(map(numpy_helper.from_array, values, grid))
        nodes.extend([
            helper.make_node("QuantizeLinear", [tensor, *grid], [f"{stem}.q"], axis=0),
            helper.make_node("DequantizeLinear", [f"{stem}.q", *grid], [f"{stem}.dq"], axis=0),
            helper.make_node("Where", [f"{layer}.on", f"{stem}.dq", tensor], [result]),
        ])  # fmt: skip
        return result

    def grid_of(tensor: str) -> tuple[np.ndarray, np.ndarray]:
        low, high = ranges[tensor]
        scale = np.array((high - low) / 255)
        return scale, np.array(round(-low / max(float(scale), 1e-20)), np.uint8)

    for node in graph.node:
        if node.op_type != "Conv":
            nodes.append(node)
            continue
        layer, (values, kernel, *_), result = node.name, node.input, node.output[0]
        graph.input.append(helper.make_tensor_value_info(f"{layer}.on", TensorProto.BOOL, []))
        node.input[0] = switch(layer, "input", values, f"{layer}.x", *grid_of(values))
        if kernel in weights:
            peaks = (
                abs(numpy_helper.to_array(weights[kernel]))
                .reshape(weights[kernel].dims[0], -1)
                .max(axis=1)
            )
            zeros = np.zeros(len(peaks), np.int8)
            node.input[1] = switch(
                layer,
                "kernel",
                kernel,
                f"{layer}.w",
                peaks / 2 ** (min(WEIGHT_BITS.values()) - 1),
                zeros,
            )
        node.output[0] = f"{layer}.y"
        nodes.append(node)
        switch(layer, "output", f"{layer}.y", result, *grid_of(rectified.get(result, result)))
    graph.CopyFrom(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
    )
    return model
