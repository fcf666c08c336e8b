"""A chain's state in INT8, so that no stage converts what the one before it has made."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import pairwise

import onnx
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

# They select or rearrange values, and do the same on integers.
MOVES = {"Concat", "MaxPool", "ReduceMax", "Reshape", "Slice", "Split", "Squeeze", "Transpose"}
MADE, READ = "map0", "steps0"


def state_tensors(graph: GraphProto, port: str) -> set[str]:
    """`READ` and all that is only moved from it, or `MADE` and all that is only moved to it."""
    tensors = {port}
    for node in graph.node if port == READ else reversed(graph.node):
        sources = node.input if node.op_type == "Concat" else node.input[:1]
        known, new = (sources, node.output) if port == READ else (node.output, sources)
        if node.op_type in MOVES and tensors.issuperset(known):
            tensors.update(new)
    return tensors


def with_integer_state(graphs: Mapping[str, bytes], chain: Sequence[str]) -> dict[str, bytes]:
    """Where a stage ends by leaving a grid and the next starts by entering it, neither does.

    It gives the graphs that this changes.
    """
    load = cache(lambda name: onnx.load_from_string(graphs[name]))
    joined = [pair for pair in pairwise(chain) if _join(*(load(name).graph for name in pair))]
    return {name: load(name).SerializeToString() for pair in joined for name in pair}


def _join(first: GraphProto, second: GraphProto) -> bool:
    made, read = state_tensors(first, MADE), state_tensors(second, READ)
    leaving, entering = _touching(first, made), _touching(second, read)
    kinds = [{node.op_type for node in nodes} for nodes in (leaving, entering)]
    if len(first.output) > 1 or kinds != [{"DequantizeLinear"}, {"QuantizeLinear"}]:
        return False
    if len(_grids(first, leaving) | _grids(second, entering)) > 1:
        return False
    _bypass(first, {node.input[0]: node.output[0] for node in leaving}, leaving)
    entering = [node for node in entering if not _transposes_in_float(second, node)]
    _bypass(second, {node.output[0]: node.input[0] for node in entering}, entering)
    for port in (first.output[0], second.input[0]):
        port.type.tensor_type.elem_type = TensorProto.UINT8
    return True


def _transposes_in_float(graph: GraphProto, quantise: NodeProto) -> bool:
    """Put a Transpose that only `quantise` reads behind a DQ, and say whether there was one.

    Runtimes drop such a pair. Without it, OpenVINO would compute the next convolution in float.
    """
    users = [n for n in graph.node if quantise.input[0] in (*n.input, *n.output)]
    if [node.op_type for node in users] != ["Transpose", "QuantizeLinear"]:
        return False
    transpose, name = users[0], f"{quantise.input[0]}.float"
    inputs = [transpose.input[0], *quantise.input[1:]]
    transpose.input[0] = name
    place = list(graph.node).index(transpose)
    graph.node.insert(place, helper.make_node("DequantizeLinear", inputs, [name], name))
    return True


def _touching(graph: GraphProto, tensors: set[str]) -> list[NodeProto]:
    """The nodes that make or read any of them, but for the moves among them."""
    return [
        node
        for node in graph.node
        if tensors.intersection((*node.input, *node.output))
        and not (node.op_type in MOVES and tensors.issuperset((node.input[0], *node.output)))
    ]


def _grids(graph: GraphProto, nodes: Collection[NodeProto]) -> set[tuple[float, ...]]:
    constants = {tensor.name: tensor for tensor in graph.initializer}
    return {
        tuple(numpy_helper.to_array(constants[name]).item() for name in node.input[1:])
        for node in nodes
    }


def _bypass(graph: GraphProto, names: Mapping[str, str], conversions: list[NodeProto]) -> None:
    for node in conversions:
        graph.node.remove(node)
    for node in graph.node:
        node.input[:] = [names.get(one, one) for one in node.input]
        node.output[:] = [names.get(one, one) for one in node.output]
    del graph.value_info[:]  # it says float
