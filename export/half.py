"""The FP16 form of a graph. Inputs and outputs keep their types, so any forms can be chained."""

from collections.abc import Collection

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .graphs import descendants

FLOAT, HALF = TensorProto.FLOAT, TensorProto.FLOAT16
LARGEST_HALF = float(np.finfo(np.float16).max)
FP32_ONLY = {"ConstantOfShape", "If", "Loop", "NonMaxSuppression", "Range", "Resize"}
GEOMETRY = {"boxes", "mask", "motion"}


def to_half(source: onnx.ModelProto, too_large: Collection[str] = ()) -> onnx.ModelProto:
    """Compute in FP16, except for box arithmetic and nodes that touch a tensor in `too_large`."""
    model = onnx.shape_inference.infer_shapes(source)
    graph = model.graph
    constants = {
        t.name: numpy_helper.to_array(t) for t in graph.initializer if t.data_type == FLOAT
    }
    declared = (*graph.input, *graph.output, *graph.value_info)
    floats = {value.name for value in declared if value.type.tensor_type.elem_type == FLOAT}
    floats |= constants.keys()
    exact = {*too_large, *(n for n, v in constants.items() if abs(v).max(initial=0) > LARGEST_HALF)}
    from_pixels = descendants(model, {value.name for value in graph.input} - GEOMETRY)

    nodes: list[onnx.NodeProto] = []
    versions: set[tuple[str, int]] = {
        (name, FLOAT) for name in (*constants, *(value.name for value in graph.input))
    }

    def spelling(name: str, kind: int) -> str:
        return name if kind == FLOAT else f"{name}.half"

    def converted(name: str, kind: int) -> str:
        if (name, kind) not in versions:
            versions.add((name, kind))
            if name in constants:
                values = constants[name].astype(np.float16)
                graph.initializer.append(numpy_helper.from_array(values, spelling(name, kind)))
            else:
                other, result = spelling(name, FLOAT + HALF - kind), spelling(name, kind)
                nodes.append(helper.make_node("Cast", [other], [result], f"{result}.cast", to=kind))
        return spelling(name, kind)

    for node in graph.node:
        is_half = node.output[0] in from_pixels and exact.isdisjoint((*node.input, *node.output))
        kind = HALF if is_half and node.op_type not in FP32_ONLY else FLOAT
        node.input[:] = [converted(name, kind) if name in floats else name for name in node.input]
        versions.update((name, kind) for name in node.output)
        node.output[:] = [spelling(name, kind) if name in floats else name for name in node.output]
        if node.op_type == "Cast":
            target = next(attribute for attribute in node.attribute if attribute.name == "to")
            target.i = kind if target.i == FLOAT else target.i
        nodes.append(node)
    for output in graph.output:
        converted(output.name, FLOAT)

    used = {name for node in nodes for name in node.input}
    weights = [tensor for tensor in graph.initializer if tensor.name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, weights))
    onnx.checker.check_model(model, full_check=True)
    return model
