"""How much INT8 in one convolution alone changes a network's output."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from ..runtime.backends.host.sessions import CpuSession
from ..runtime.backends.probe import relative_error
from .ranges import Ranges
from .rounding import Rounded

Feed = Mapping[str, np.ndarray]


def layer_sensitivity(
    source: onnx.ModelProto, ranges: Ranges, rounded: Rounded, feeds: Sequence[Feed]
) -> dict[str, float]:
    """The relative error of the outputs for each convolution's node, in the graph's order."""
    layers = [node.name for node in source.graph.node if node.op_type == "Conv"]
    if not layers:
        return {}
    session = CpuSession(_with_switches(source, ranges, rounded).SerializeToString())

    def outputs(chosen: str | None) -> np.ndarray:
        switches = {f"{layer}.on": np.array(layer == chosen) for layer in layers}
        runs = (session({**feed, **switches}).values() for feed in feeds)
        return np.concatenate([one.ravel() for run in runs for one in run])

    exact = outputs(None)
    return {layer: relative_error(outputs(layer), exact) for layer in layers}


def _with_switches(source: onnx.ModelProto, ranges: Ranges, rounded: Rounded) -> onnx.ModelProto:
    """One graph for all the trials: an input for each layer turns its rounding on."""
    model = onnx.ModelProto()
    model.CopyFrom(source)
    graph, nodes = model.graph, []
    rectified = {n.input[0]: n.output[0] for n in graph.node if n.op_type in ("Relu", "Clip")}

    def switch(layer: str, exact: str, coarse: str, result: str) -> str:
        nodes.append(helper.make_node("Where", [f"{layer}.on", coarse, exact], [result]))
        return result

    def on_grid(tensor: str, like: str, stem: str) -> str:
        low, high = ranges[like]
        scale, grid = max((high - low) / 255, 1e-20), [f"{stem}.scale", f"{stem}.zero"]
        values: list[np.ndarray] = [
            np.array(scale, np.float32),
            np.array(round(-low / scale), np.uint8),
        ]
        graph.initializer.extend(map(numpy_helper.from_array, values, grid))
        nodes.append(helper.make_node("QuantizeLinear", [tensor, *grid], [f"{stem}.q"]))
        nodes.append(helper.make_node("DequantizeLinear", [f"{stem}.q", *grid], [f"{stem}.dq"]))
        return f"{stem}.dq"

    for node in graph.node:
        if node.op_type != "Conv":
            nodes.append(node)
            continue
        layer, values, result = node.name, node.input[0], node.output[0]
        graph.input.append(helper.make_tensor_value_info(f"{layer}.on", TensorProto.BOOL, []))
        node.input[0] = switch(layer, values, on_grid(values, values, f"{layer}.x"), f"{layer}.x")
        for position, constant in enumerate(rounded.get(layer, ()), 1):
            name = f"{layer}.{position}"
            graph.initializer.append(numpy_helper.from_array(constant, f"{name}.rounded"))
            node.input[position] = switch(layer, node.input[position], f"{name}.rounded", name)
        node.output[0] = exact = f"{layer}.y"
        nodes.append(node)
        switch(layer, exact, on_grid(exact, rectified.get(result, result), exact), result)
    graph.CopyFrom(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
    )
    return model
