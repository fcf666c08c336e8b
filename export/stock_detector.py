"""Another library's stock ONNX export, wrapped so that it keeps our detectors' contract."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper
from onnxruntime.capi import onnxruntime_pybind11_state as ort

from ..runtime.backends.host.sessions import CpuSession
from ..runtime.base.errors import GroupactError
from ..runtime.bundle.settings import DetectorSettings
from .rewriting import Steps, end_at, fix_inputs, in_our_opset, inputs_of, simplified, widen
from .stock_layouts import (
    SELECTIONS,
    TARGET_SIZE,
    Body,
    Reading,
    StockFile,
    UnknownLayoutError,
    reader_of,
    unselected_head,
)

QUANTISED = {"DequantizeLinear", "DynamicQuantizeLinear", "QuantizeLinear"}
TAKEN = {"boxes": "stock/boxes", "scores": "stock/scores"}  # names that the contract needs
FAILURES = (
    ort.Fail, ort.InvalidArgument, ort.InvalidGraph, ort.NotImplemented, ort.RuntimeException,
    onnx.checker.ValidationError, onnx.shape_inference.InferenceError, RuntimeError,
)  # fmt: skip


def wrap_stock(
    model: onnx.ModelProto, path: Path, settings: DetectorSettings
) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """The wrapped graph, and the settings that suit its family."""
    try:
        file = StockFile(model, path)
    except (SyntaxError, TypeError, ValueError) as error:
        raise GroupactError(
            f"{path}: its class names, or the JSON files beside it, cannot be read ({error}). "
            "Export it again."
        ) from error
    if file.operators & QUANTISED:
        raise GroupactError(
            f"{path}: is quantised. Give its FP32 or FP16 export; `groupact calibrate` makes INT8."
        )
    try:
        read, body = reader_of(file), _body(model, file, settings)
        steps = Steps(body.model.graph, "people")
        reading = read(body, steps)
        return _wrapped(body, steps, reading), reading.family
    except GroupactError as error:
        raise GroupactError(f"{path}: {error}") from error
    except FAILURES as error:
        raise GroupactError(
            f"{path}: cannot be run on one picture ({str(error).splitlines()[0]}). "
            "Export it again with a fixed size, a batch of 1 and opset 17."
        ) from error


def _body(model: onnx.ModelProto, file: StockFile, settings: DetectorSettings) -> Body:
    inputs = inputs_of(model.graph)
    others = {name: inputs.pop(name) for name in {"orig_target_sizes", "pixel_mask"} & {*inputs}}
    if len(inputs) != 1 or ("labels" in file.outputs) != ("orig_target_sizes" in others):
        raise UnknownLayoutError
    [(image, shape)] = inputs.items()
    if len(shape) != 4 or shape[1] not in (0, 3) or image == "picture":
        raise UnknownLayoutError
    if shape[0] > 1:
        raise GroupactError(f"takes {shape[0]} pictures at once. Export it with a batch of 1.")
    height, width = _filled(shape[2:], _free_size(file, settings))
    constants = {"orig_target_sizes": np.full((1, 2), TARGET_SIZE)}
    if "pixel_mask" in others:
        constants["pixel_mask"] = np.ones(_filled(others["pixel_mask"], [1, height, width]))
    widen(model.graph)
    fix_inputs(model.graph, image, [1, 3, height, width], constants)
    model = simplified(model)
    # We suppress overlaps ourselves. Without its own selection, a graph has sizes that do not
    # depend on the picture, as TensorRT-RTX needs, and keeps the low scores that tracking uses.
    if file.operators & SELECTIONS and not file.is_deformable and (head := unselected_head(model)):
        end_at(model, [helper.make_tensor_value_info(head, TensorProto.FLOAT, None)])
    model = in_our_opset(model)
    grey = np.full((1, 3, height, width), 0.5, np.float32)
    return Body(file, model, CpuSession(model.SerializeToString())({image: grey}), height, width)


def _filled(declared: list[int], otherwise: list[int]) -> list[int]:
    return [max(size, 0) or other for size, other in zip(declared, otherwise, strict=True)]


def _free_size(file: StockFile, settings: DetectorSettings) -> list[int]:
    """The size for a file that leaves it open."""
    if file.is_deformable:  # RT-DETR and D-FINE hold only at the size that they were trained at
        size = file.processor.get("size", {})
        return file.literal("imgsz", [size.get("height", 640), size.get("width", 640)])
    stride = max(int(file.literal("stride", 32)), 32)
    return [-(-side // stride) * stride for side in (settings.height, settings.width)]


def _wrapped(body: Body, steps: Steps, reading: Reading) -> onnx.ModelProto:
    model, graph, count = body.model, body.model.graph, reading.candidates
    before = Steps(graph, "picture")
    pixels = before("Cast", "picture", to=TensorProto.FLOAT)
    if reading.is_bgr:
        pixels = before("Gather", pixels, [2, 1, 0], axis=1)
    mean, std = (255.0 * np.reshape(one, (1, -1, 1, 1)) for one in (reading.mean, reading.std))
    if mean.any():
        pixels = before("Sub", pixels, mean)
    before.ending_in(graph.input[0].name, "Mul", pixels, 1 / std)

    nodes = [*before.nodes, *graph.node, *steps.nodes]
    for names in (names for node in nodes for names in (node.input, node.output)):
        names[:] = [TAKEN.get(name, name) for name in names]
    for tensor in graph.initializer:
        tensor.name = TAKEN.get(tensor.name, tensor.name)
    after = Steps(graph, "contract")
    inside = after("Clip", reading.boxes, 0.0, 1.0)  # YOLOX's sizes can overflow
    after.ending_in("boxes", "Reshape", inside, [1, count, 4])
    after.ending_in("scores", "Reshape", reading.scores, [1, count])
    # The exporter's notes hold stack traces, and with them the paths of the user's machine.
    for number, node in enumerate(nodes := [*nodes, *after.nodes]):
        node.name = f"{node.op_type}_{number}"  # calibration tells layers apart by name
        node.ClearField("metadata_props")
        node.ClearField("doc_string")
    declare = helper.make_tensor_value_info
    picture = declare("picture", TensorProto.UINT8, [1, 3, body.height, body.width])
    graph.CopyFrom(helper.make_graph(nodes, graph.name, [picture], [], graph.initializer))
    shapes = {"boxes": [1, count, 4], "scores": [1, count]}
    end_at(model, [declare(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()])
    onnx.checker.check_model(model, full_check=True)
    return model
