"""INT8 graphs in Q/DQ form, through ONNX Runtime's quantiser."""

import math
from collections.abc import Collection
from typing import Literal

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationMethod, QDQQuantizer, QuantType
from onnxruntime.quantization.calibrate import TensorsData

from ..export.graphs import ancestors, attribute, descendants
from .ranges import Ranges
from .state import MOVES, state_tensors

IntegerForm = Literal["int8", "uint8"]
# Operators that ONNX Runtime runs on integers, or that only move them.
CPU_OPERATORS = [
    "Conv", "Relu", "Clip", "Add", "MaxPool", "AveragePool", "Concat", "Split", "Slice", "Pad",
]  # fmt: skip
TENSORRT_OPTIONS = {
    "ActivationSymmetric": True,
    "QuantizeBias": False,
    "OpTypesToExcludeOutputQuantization": ["Conv"],
}
# Without VNNI, x86's fast product overflows on 8-bit weights, and the safe one is 40% slower.
WEIGHT_BITS: dict[str, Literal[7, 8]] = {"int8": 8, "uint8": 7}
WEIGHT_LEVELS: dict[IntegerForm, int] = {"int8": 127, "uint8": 64}
SMALLEST_MATRIX = 1 << 14  # weights; a smaller one is not worth its rounding


def to_integer(
    source: onnx.ModelProto,
    form: IntegerForm,
    ranges: Ranges,
    kept: Collection[str] = (),
    state: Ranges | None = None,
    products: bool = False,
) -> onnx.ModelProto:
    """Convolutions in INT8, but for the nodes named in `kept`, and matrices stored as INT8.

    TensorRT's "int8" is symmetric, with float bias and Q/DQ on the inputs of convolutions. ONNX
    Runtime's "uint8" has unsigned activations, which absorb each ReLU. There, `state` has the
    ranges of what the stages before and after share with this one, and `products` multiplies the
    large matrices in INT8 too.
    """
    model = onnx.shape_inference.infer_shapes(source)
    nodes = list(model.graph.node)
    layers = [node for node in nodes if node.op_type == "Conv" and node.name not in kept]
    # What comes before the first convolution or after the last, such as a transformer, stays float.
    convolved = {node.output[0] for node in layers}
    upstream = ancestors(model, convolved)
    inside = descendants(model, convolved) & upstream
    inside |= {node.output[0] for node in nodes if node.op_type == "MaxPool"} & upstream
    inside |= {n.output[0] for n in nodes if n.op_type == "Relu" and n.input[0] in convolved}
    inside -= {value.name for value in model.graph.output} - convolved
    is_signed, matrices = form == "int8", _matrices(model)
    for port, extent in (state or {}).items() if not is_signed else ():
        # Left out here, these run on integers once `with_integer_state` has joined the stages.
        shared = state_tensors(model.graph, port)
        ranges = ranges | dict.fromkeys(shared, extent)
        inside -= {node.output[0] for node in nodes if node.op_type in MOVES} & shared
    inside -= _beside_kept(nodes, kept)
    extremes = {name: tuple(np.array(v, np.float32) for v in pair) for name, pair in ranges.items()}
    onnx.helper.set_model_props(model, {"onnx.infer": "onnxruntime.quant"})  # shapes are known
    quantiser = QDQQuantizer(
        model,
        per_channel=True,
        reduce_range=WEIGHT_BITS[form] == 7,
        weight_qType=QuantType.QInt8,
        activation_qType=QuantType.QInt8 if is_signed else QuantType.QUInt8,
        tensors_range=TensorsData(CalibrationMethod.MinMax, extremes),
        nodes_to_quantize=[],
        nodes_to_exclude=[node.name for node in nodes if inside.isdisjoint(node.output)],
        op_types_to_quantize=["Conv"] if is_signed else CPU_OPERATORS,
        extra_options=TENSORRT_OPTIONS if is_signed else {},
    )
    for node in nodes if is_signed else ():
        # TensorRT fuses a sum into one convolution, and stays in INT8 if the other term is INT8.
        if node.op_type == "Add" and node.output[0] in inside and convolved >= set(node.input):
            quantiser.quantize_activation_tensor(node.input[1])
    for node in nodes if products and not is_signed else ():
        if matrices.keys() & node.input[1:2]:
            quantiser.quantize_activation_tensor(node.input[0])
    for name, axis in matrices.items():
        quantiser.quantize_weight_tensor_per_channel(name, axis)
    quantiser.quantize_model()
    quantiser.model.topological_sort()
    return quantiser.model.model


def _beside_kept(nodes: list[onnx.NodeProto], kept: Collection[str]) -> set[str]:
    """The outputs of the kept convolutions, and of what lies between them and the next ones."""
    floating = {node.output[0] for node in nodes if node.name in kept}
    for node in nodes:
        if node.op_type != "Conv" and floating.intersection(node.input):
            floating.update(node.output)
    return floating


def _matrices(model: onnx.ModelProto) -> dict[str, int]:
    """The large constant factors of matrix products, each with the axis of its outputs."""
    shapes = {tensor.name: tensor.dims for tensor in model.graph.initializer}
    return {
        node.input[1]: 1 - attribute(node, "transB", 0)
        for node in model.graph.node
        if node.op_type in ("MatMul", "Gemm")
        and len(shape := shapes.get(node.input[1], ())) == 2
        and math.prod(shape) >= SMALLEST_MATRIX
    }
