"""A branch's inference form as ONNX graphs."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from google.protobuf.message import DecodeError
from torch import Tensor, nn

from ..runtime.base.errors import GroupactError

OPSET = 18  # the newest that every supported TensorRT reads correctly


def to_graph(
    module: nn.Module,
    arguments: tuple[Tensor | list[Tensor], ...],
    inputs: Sequence[str],
    outputs: Sequence[str],
) -> onnx.ModelProto:
    for chatty in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module,
            arguments,
            input_names=inputs,
            output_names=outputs,
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    if foreign := {node.op_type for node in model.graph.node if node.domain}:
        raise GroupactError(
            f"The backbone needs {min(foreign)}, which is not standard ONNX. Choose another."
        )
    graph = model.graph
    # The exporter's notes hold stack traces, and with them the paths of this machine.
    values = (*graph.input, *graph.output, *graph.value_info, *graph.initializer)
    items: list[Any] = [model, graph, *graph.node, *values]
    for item in items:
        item.ClearField("metadata_props")
        item.ClearField("doc_string")
    model.ir_version = 9  # JetPack 6's ONNX Runtime and TensorRT read no newer
    onnx.checker.check_model(model)
    return model


def read_graph(path: Path, contract: str) -> onnx.ModelProto:
    """A user's own ONNX file."""
    try:
        model = onnx.shape_inference.infer_shapes(onnx.load(path))
        onnx.checker.check_model(model)
    except (OSError, DecodeError, onnx.checker.ValidationError) as error:
        raise GroupactError(f"{path}: is not a readable ONNX file. {contract}") from error
    for number, node in enumerate(model.graph.node):  # calibration tells layers apart by name
        node.name = f"{node.op_type}_{number}"
    return model


def declared_shape(value: onnx.ValueInfoProto) -> list[int]:
    """0 where an axis has no fixed size."""
    return [axis.dim_value for axis in value.type.tensor_type.shape.dim]


def shapes_in(model: onnx.ModelProto) -> dict[str, list[int]]:
    """Of every float tensor that the graph takes or computes."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    computed = {name for node in graph.node for name in node.output} | {v.name for v in graph.input}
    return {
        value.name: declared_shape(value)
        for value in (*graph.input, *graph.value_info, *graph.output)
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT and value.name in computed
    }


def attribute(node: onnx.NodeProto, name: str, default: Any) -> Any:
    found = (onnx.helper.get_attribute_value(one) for one in node.attribute if one.name == name)
    return next(found, default)


def descendants(model: onnx.ModelProto, tensors: set[str]) -> set[str]:
    """`tensors`, and every tensor that is computed from one of them."""
    reached = set(tensors)
    for node in model.graph.node:
        if reached.intersection(node.input):
            reached.update(node.output)
    return reached


def ancestors(model: onnx.ModelProto, tensors: set[str]) -> set[str]:
    """`tensors`, and every tensor that one of them is computed from."""
    reached = set(tensors)
    for node in reversed(model.graph.node):
        if reached.intersection(node.output):
            reached.update(node.input)
    return reached
