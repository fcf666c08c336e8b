"""A branch's inference form as ONNX graphs."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from ..runtime.errors import GroupactError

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
