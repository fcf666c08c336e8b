"""An exact rewrite that brings a tensor's channels to similar sizes, so that one scale suits all.

A convolution multiplies a channel by a gain, and those that read it divide by the same. ReLUs,
poolings and sums in between let a positive gain through.
"""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import onnx
from onnx import helper, numpy_helper
from scipy.cluster.hierarchy import DisjointSet

from ..export.graphs import attribute, shapes_in

STRENGTH = 0.75  # 1 would level the activations fully, and leave the imbalance to the weights
LARGEST_GAIN = 8  # a channel that was quiet in the footage may not stay so
PASSES_GAIN = ("Relu", "MaxPool", "AveragePool", "Pad")
FIXED = -1  # stands for every channel whose size something depends on


def equalise(source: onnx.ModelProto, peaks: Mapping[str, np.ndarray]) -> onnx.ModelProto:
    """`peaks` has each channel's largest magnitude, for the tensors that convolutions read."""
    model = onnx.ModelProto()
    model.CopyFrom(source)
    graph, channels = model.graph, _linked_channels(source)
    sizes = np.zeros(1 + max((ids.max() for ids in channels.values()), default=0) + 1)
    for name in channels.keys() & peaks.keys():
        np.maximum.at(sizes, channels[name], peaks[name] / max(peaks[name].max(), 1e-20))
    gains = np.minimum(np.maximum(sizes, 1e-20) ** -STRENGTH, LARGEST_GAIN).astype(np.float32)
    gains[sizes == 0] = gains[FIXED] = 1
    constants = {tensor.name: tensor for tensor in graph.initializer}

    def multiply(name: str, factor: np.ndarray) -> None:
        values = numpy_helper.to_array(constants[name])
        constants[name].CopyFrom(numpy_helper.from_array(values * factor, name))

    for node in own_convolutions(graph):
        made = gains[channels[node.output[0]]]
        groups = attribute(node, "group", 1)
        read = gains[channels.get(node.input[0], np.full(groups, FIXED))].reshape(groups, -1)
        multiply(
            node.input[1], (made[:, None] / read.repeat(len(made) // groups, 0))[..., None, None]
        )
        multiply(node.input[2], made)
    for name in [value.name for value in graph.output if value.name in channels]:
        for node in graph.node:
            node.input[:] = [f"{one}.level" if one == name else one for one in node.input]
            node.output[:] = [f"{one}.level" if one == name else one for one in node.output]
        undo = numpy_helper.from_array(1 / gains[channels[name]][:, None, None], f"{name}.gain")
        graph.initializer.append(undo)
        graph.node.append(helper.make_node("Mul", [f"{name}.level", undo.name], [name], undo.name))
    return model


def own_convolutions(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The 2D ones whose kernel and bias are constants that nothing else reads."""
    ranks = {tensor.name: len(tensor.dims) for tensor in graph.initializer}
    readers = Counter(name for node in graph.node for name in node.input)
    return [
        node
        for node in graph.node
        if node.op_type == "Conv"
        and [(ranks.get(name), readers[name]) for name in node.input[1:]] == [(4, 1), (1, 1)]
    ]


def _linked_channels(model: onnx.ModelProto) -> dict[str, np.ndarray]:
    """For each tensor, a number for each channel. Those with one number must have one gain."""
    shapes, own = shapes_in(model), {node.name for node in own_convolutions(model.graph)}
    links: DisjointSet = DisjointSet([FIXED])
    ids: dict[str, np.ndarray] = {}

    def link(first: np.ndarray, second: np.ndarray | int) -> None:
        for pair in np.broadcast(first, second):
            links.merge(*pair)

    for node in model.graph.node:
        known, result = [ids[name] for name in node.input if name in ids], node.output[0]
        are_all_known = len(known) == len(node.input)
        widths = [shapes[name][1] for name in node.output if len(shapes.get(name, ())) == 4]
        if node.name in own:
            ids[result] = len(links) - 1 + np.arange(widths[0])
            for one in ids[result]:
                links.add(one)
        elif node.op_type in PASSES_GAIN and [len(one) for one in known] == widths != []:
            ids[result] = known[0]
        elif node.op_type == "Add" and are_all_known and len(known[0]) == len(known[1]):
            link(*known)
            ids[result] = known[0]
        elif node.op_type == "Concat" and are_all_known and attribute(node, "axis", 0) == 1:
            ids[result] = np.concatenate(known)
        elif node.op_type == "Split" and known and attribute(node, "axis", 0) == 1:
            ids |= zip(node.output, np.split(known[0], np.cumsum(widths)[:-1]), strict=True)
        else:
            for one in known:
                link(one, FIXED)
    fixed = links[FIXED]
    return {
        name: np.array([FIXED if links[one] == fixed else links[one] for one in numbers])
        for name, numbers in ids.items()
    }
