"""Rewrites that make another library's ONNX graph like our own: FP32, one opset, fixed sizes."""

import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper, version_converter

from .graphs import OPSET, ancestors, declared_shape

IR_VERSION = 9  # as to_graph writes
OLDER_SPELLING = {b"linear": b"bilinear", b"cubic": b"bicubic"}  # of GridSample, before opset 20


def widen(graph: onnx.GraphProto) -> None:
    """FP16 becomes FP32, so that calibration has a reference and picks what may be narrow."""
    attributes = [one for node in graph.node for one in node.attribute]
    for tensor in (*graph.initializer, *(one.t for one in attributes)):
        if tensor.data_type == TensorProto.FLOAT16:
            values = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for one in attributes:
        if one.name == "to" and one.i == TensorProto.FLOAT16:
            one.i = TensorProto.FLOAT
        if one.HasField("g"):
            widen(one.g)
    for value in (*graph.input, *graph.value_info, *graph.output):
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.FLOAT


def inputs_of(graph: onnx.GraphProto) -> dict[str, list[int]]:
    """Old exporters list the weights among the inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    return {value.name: declared_shape(value) for value in graph.input if value.name not in weights}


def fix_inputs(
    graph: onnx.GraphProto, name: str, shape: list[int], constants: Mapping[str, np.ndarray]
) -> None:
    """Leave one input, of a fixed shape. The others become `constants`."""
    for value in graph.input:
        if value.name in constants:
            kind = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            graph.initializer.append(
                numpy_helper.from_array(constants[value.name].astype(kind), value.name)
            )
    del graph.input[:], graph.value_info[:]
    graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
    for value in graph.output:
        value.type.tensor_type.ClearField("shape")


def end_at(model: onnx.ModelProto, outputs: Collection[onnx.ValueInfoProto]) -> None:
    """Make these the outputs, and drop what they do not need."""
    graph, needed = model.graph, ancestors(model, {value.name for value in outputs})
    nodes = [node for node in graph.node if needed.intersection(node.output)]
    weights = [tensor for tensor in graph.initializer if tensor.name in needed]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, list(outputs), weights))


def simplified(model: onnx.ModelProto) -> onnx.ModelProto:
    """With position codes precomputed and frozen norms folded, still in standard operators."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as scratch:
        options.optimized_model_filepath = str(Path(scratch, "detector.onnx"))
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        simple = onnx.load(options.optimized_model_filepath)
    del simple.opset_import[:]
    simple.opset_import.extend(model.opset_import)
    return simple


def in_our_opset(model: onnx.ModelProto) -> onnx.ModelProto:
    version = next(one.version for one in model.opset_import if one.domain in ("", "ai.onnx"))
    if version < OPSET:
        model = version_converter.convert_version(model, OPSET)
    elif version > OPSET:  # ONNX converts few operators downwards, and few have changed
        nodes = [older for node in model.graph.node for older in _older_form(node, model.graph)]
        model.graph.ClearField("node")
        model.graph.node.extend(nodes)
    del model.opset_import[:]
    model.opset_import.append(helper.make_opsetid("", OPSET))
    model.ir_version = IR_VERSION
    return model


def _older_form(node: onnx.NodeProto, graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """What this misses fails ONNX's checker."""
    for one in list(node.attribute):
        if node.op_type == "GridSample" and one.name == "mode":
            one.s = OLDER_SPELLING.get(one.s, one.s)
        if node.op_type == "Cast" and one.name != "to":  # the rest concern 8-bit floats
            node.attribute.remove(one)
    if node.op_type != "Gelu" or any(one.s == b"tanh" for one in node.attribute):
        return [node]
    steps, x = Steps(graph, node.output[0]), node.input[0]
    share = steps("Add", steps("Erf", steps("Mul", x, 0.5**0.5)), 1.0)
    return [*steps.ending_in(node.output[0], "Mul", steps("Mul", x, 0.5), share)]


class Steps:
    """Writes nodes for a graph. An argument is a tensor's name, or else a constant."""

    def __init__(self, graph: onnx.GraphProto, prefix: str) -> None:
        self._graph, self._prefix = graph, prefix
        self.nodes: list[onnx.NodeProto] = []

    def __call__(self, operator: str, *arguments: Any, **attributes: Any) -> str:
        result = f"{self._prefix}/{operator}_{len(self.nodes)}"
        self.ending_in(result, operator, *arguments, **attributes)
        return result

    def ending_in(
        self, result: str, operator: str, *arguments: Any, **attributes: Any
    ) -> list[onnx.NodeProto]:
        names = [
            one if isinstance(one, str) else self._constant(one, f"{result}.{place}")
            for place, one in enumerate(arguments)
        ]
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return self.nodes

    def columns(self, tensor: str, start: int, stop: int) -> str:
        return self("Slice", tensor, [start], [stop], [2])

    def _constant(self, value: Any, name: str) -> str:
        values = np.asarray(value)
        values = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
        self._graph.initializer.append(numpy_helper.from_array(values, name))
        return name
