"""INT8 graphs in Q/DQ form, through ONNX Runtime's quantiser."""

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationMethod, QDQQuantizer, QuantType
from onnxruntime.quantization.calibrate import TensorsData

from ..export.graphs import ancestors, descendants
from .ranges import Ranges

# Operators that ONNX Runtime runs on integers, or that only move them.
CPU_OPERATORS = [
    "Conv", "Relu", "Clip", "Add", "MaxPool", "AveragePool", "Concat", "Split", "Slice", "Pad",
]  # fmt: skip


def to_signed(model: onnx.ModelProto, ranges: Ranges) -> onnx.ModelProto:
    """TensorRT's form: symmetric, bias in float, and Q/DQ on the inputs of convolutions."""
    options = {
        "ActivationSymmetric": True,
        "QuantizeBias": False,
        "OpTypesToExcludeOutputQuantization": ["Conv"],
    }
    return _quantise(model, ranges, QuantType.QInt8, ["Conv"], options)


def to_unsigned(model: onnx.ModelProto, ranges: Ranges) -> onnx.ModelProto:
    """ONNX Runtime's CPU form: unsigned activations, which absorb each ReLU."""
    return _quantise(model, ranges, QuantType.QUInt8, CPU_OPERATORS, {})


def _quantise(
    source: onnx.ModelProto,
    ranges: Ranges,
    activations: QuantType,
    operators: list[str],
    options: dict[str, object],
) -> onnx.ModelProto:
    model = onnx.shape_inference.infer_shapes(source)
    # What comes before the first convolution or after the last, such as a transformer, stays float.
    convolved = {node.output[0] for node in model.graph.node if node.op_type == "Conv"}
    between = descendants(model, convolved) & ancestors(model, convolved)
    outside = [node.name for node in model.graph.node if between.isdisjoint(node.output)]
    extremes = {name: tuple(np.array(v, np.float32) for v in pair) for name, pair in ranges.items()}
    onnx.helper.set_model_props(model, {"onnx.infer": "onnxruntime.quant"})  # shapes are known
    quantiser = QDQQuantizer(
        model,
        per_channel=True,
        reduce_range=False,
        weight_qType=QuantType.QInt8,
        activation_qType=activations,
        tensors_range=TensorsData(CalibrationMethod.MinMax, extremes),
        nodes_to_quantize=[],
        nodes_to_exclude=outside,
        op_types_to_quantize=operators,
        extra_options=options,
    )
    quantiser.quantize_model()
    quantiser.model.topological_sort()
    return quantiser.model.model
