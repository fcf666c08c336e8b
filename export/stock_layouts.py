"""How each library's stock export takes a picture and lists what it found."""

import ast
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from .graphs import ancestors, shapes_in
from .person_class import person_classes
from .rewriting import Steps, inputs_of

YOLO = {"start_score": 0.4, "keep_score": 0.15, "keep_shape": True}
RT_DETR = {"start_score": 0.5, "keep_score": 0.2, "keep_shape": False}  # D-FINE's too
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SELECTIONS = {"TopK", "NonMaxSuppression"}
TARGET_SIZE = 1000  # told to a graph that scales its own boxes; square, so in either order


class UnknownLayoutError(Exception):
    pass


class StockFile:
    """What a file says of itself, in its metadata or, for transformers, in the files beside it."""

    def __init__(self, model: onnx.ModelProto, path: Path) -> None:
        self.metadata = {entry.key: entry.value for entry in model.metadata_props}
        self.operators = {node.op_type for node in model.graph.node}
        nodes, given = model.graph.node, set(inputs_of(model.graph))
        given |= {n.output[0] for n in nodes if n.op_type == "Cast" and n.input[0] in given}
        self.first_operators = {n.op_type for n in nodes if given.intersection(n.input)}
        self.outputs = [value.name for value in model.graph.output]
        is_transformers = "pred_boxes" in self.outputs
        config = _beside(path, "config.json") if is_transformers else {}
        self.processor = _beside(path, "preprocessor_config.json") if is_transformers else {}
        names = self.literal("names", config.get("id2label", {}))
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        self.names = {int(number): str(name) for number, name in numbered}
        self.is_deformable = "GridSample" in self.operators  # as RT-DETR's attention is

    def literal(self, key: str, default: Any) -> Any:
        return ast.literal_eval(self.metadata[key]) if key in self.metadata else default


class Body(NamedTuple):
    """The file's network at a fixed size, with its answer to one picture."""

    file: StockFile
    model: onnx.ModelProto
    answer: dict[str, np.ndarray]
    height: int
    width: int


class Reading(NamedTuple):
    boxes: str  # [1, N, 4] corners from 0 to 1
    scores: str  # [1, N] or [1, N, 1]
    candidates: int  # N
    family: dict[str, Any]  # the settings that suit it
    mean: Sequence[float] = (0.0,)  # of the pixels that it takes, where white is 1
    std: Sequence[float] = (1.0,)
    is_bgr: bool = False


def reader_of(file: StockFile) -> Callable[[Body, Steps], Reading]:
    if {"logits", "pred_boxes"} <= set(file.outputs):
        return _transformers
    if {"labels", "boxes", "scores"} == set(file.outputs):
        return _rt_detr
    if file.metadata.get("task", "detect") not in ("detect", "segment", "pose"):
        raise UnknownLayoutError
    if file.outputs[0] == "output0" or "stride" in file.metadata:
        return _ultralytics
    # YOLOv6 and YOLOv7 give YOLOX's shape from other pixels, but do not start by folding them.
    if file.first_operators & {"Slice", "SpaceToDepth"}:
        return _yolox
    raise UnknownLayoutError


def unselected_head(model: onnx.ModelProto) -> str | None:
    """Ultralytics' table of corners and scores for every anchor, before it selects among them."""
    makers = {name: node for node in model.graph.node for name in node.output}

    def sources(node: onnx.NodeProto) -> list[onnx.NodeProto]:
        return [makers[name] for name in node.input if name in makers]

    def joins(node: onnx.NodeProto, *operators: str) -> bool:
        return node.op_type == "Concat" and operators == tuple(n.op_type for n in sources(node)[:2])

    heads = (node for node in model.graph.node if joins(node, "Mul", "Sigmoid"))
    for head in heads:  # corners are an anchor less two distances and plus two, times the stride
        if any(joins(node, "Sub", "Add") for node in sources(sources(head)[0])):
            return head.output[0]
    return None


def _ultralytics(body: Body, steps: Steps) -> Reading:
    file, (table, values) = body.file, next(iter(body.answer.items()))
    if values.ndim != 3:
        raise UnknownLayoutError
    if file.is_deformable:
        return _ultralytics_rt_detr(body, steps)
    was_cut, named = table not in file.outputs, len(file.names)
    if file.operators & SELECTIONS and not was_cut:  # rows of corners, score and class
        boxes, scores = steps.columns(table, 0, 4), _listed(steps, table, file.names, named)
        return Reading(_shares(steps, boxes, body), scores, values.shape[1], YOLO)
    if values.shape[1] > values.shape[2] == named + 5:  # the YOLOv5 repository's
        boxes = _shares(steps, _corners(steps, steps.columns(table, 0, 4)), body)
        return Reading(boxes, _by_objectness(steps, table, file, named), values.shape[1], YOLO)
    if values.shape[1] < max(named, 1) + 4:
        raise UnknownLayoutError
    people = person_classes(file.names, named or values.shape[1] - 4)
    rows = steps("Transpose", table, perm=[0, 2, 1])
    boxes = steps.columns(rows, 0, 4)
    boxes = _shares(steps, boxes if was_cut else _corners(steps, boxes), body)
    return Reading(boxes, _best(steps, rows, people, 4), values.shape[2], YOLO)


def _ultralytics_rt_detr(body: Body, steps: Steps) -> Reading:
    """After a box come a score and a class or, from older releases, every class's score."""
    names, (table, values) = body.file.names, next(iter(body.answer.items()))
    if values.shape[2] == 6 and (values[..., 5] % 1 == 0).all():
        scores = _listed(steps, table, names, len(names))
    else:
        scores = _best(steps, table, person_classes(names, values.shape[2] - 4), 4)
    return Reading(_corners(steps, steps.columns(table, 0, 4)), scores, values.shape[1], RT_DETR)


def _yolox(body: Body, steps: Steps) -> Reading:
    table, values = next(iter(body.answer.items()))
    cells = np.array([
        (x, y, stride)
        for stride in (8, 16, 32)
        for y, x in np.ndindex(body.height // stride, body.width // stride)
    ], np.float32)  # fmt: skip
    if values.shape[:-1] != (1, len(cells)) or values.shape[2] < 6:
        raise UnknownLayoutError
    boxes = steps.columns(table, 0, 4)
    if "Exp" not in body.file.operators:  # exported without decode_in_inference
        centres = steps("Add", steps.columns(table, 0, 2), cells[None, :, :2])
        sizes = steps("Exp", steps.columns(table, 2, 4))
        boxes = steps("Mul", steps("Concat", centres, sizes, axis=2), cells[None, :, 2:])
    boxes = _corners(steps, _shares(steps, boxes, body))
    scores = _by_objectness(steps, table, body.file, values.shape[2] - 5)
    return Reading(boxes, scores, len(cells), YOLO, std=(1 / 255,), is_bgr=True)


def _rt_detr(body: Body, steps: Steps) -> Reading:
    """The export of the RT-DETR, D-FINE and DEIM repositories."""
    boxes, count = body.answer["boxes"], body.answer["scores"].size
    upstream, shapes = ancestors(body.model, {"scores"}), shapes_in(body.model)
    sigmoids = [n.output[0] for n in body.model.graph.node if n.op_type == "Sigmoid"]
    every_score = [name for name in sigmoids if name in upstream][-1:]
    if boxes.shape != (1, count, 4) or not every_score:
        raise UnknownLayoutError
    people = person_classes(body.file.names, (shapes.get(every_score[0]) or [0])[-1])
    labels, scores = (steps("Reshape", name, [1, count, 1]) for name in ("labels", "scores"))
    scores = _where_labelled(steps, scores, labels, people)
    return Reading(steps("Div", "boxes", float(TARGET_SIZE)), scores, count, RT_DETR)


def _transformers(body: Body, steps: Steps) -> Reading:
    file, (_, count, columns) = body.file, body.answer["logits"].shape
    # DETR has a class for "nothing" and a softmax. RT-DETR and D-FINE have neither.
    has_background = columns == (len(file.names) or 91) + 1
    people = person_classes(file.names, columns - has_background)
    scores = steps("Softmax", "logits", axis=2) if has_background else steps("Sigmoid", "logits")
    family = {} if has_background else RT_DETR
    reading = Reading(_corners(steps, "pred_boxes"), _best(steps, scores, people), count, family)
    if not file.processor.get("do_normalize", columns - has_background == 91):
        return reading
    mean, std = map(file.processor.get, ("image_mean", "image_std"), IMAGENET)
    return reading._replace(mean=mean, std=std)


def _corners(steps: Steps, boxes: str) -> str:
    """From centres and sizes."""
    centres, halves = steps.columns(boxes, 0, 2), steps("Mul", steps.columns(boxes, 2, 4), 0.5)
    return steps("Concat", steps("Sub", centres, halves), steps("Add", centres, halves), axis=2)


def _shares(steps: Steps, boxes: str, body: Body) -> str:
    return steps("Div", boxes, np.array([body.width, body.height] * 2, float))


def _best(steps: Steps, table: str, people: list[int], first_column: int = 0) -> str:
    return steps("ReduceMax", steps("Gather", table, np.add(people, first_column), axis=2), [2])


def _by_objectness(steps: Steps, table: str, file: StockFile, classes: int) -> str:
    people = person_classes(file.names, classes)
    return steps("Mul", steps.columns(table, 4, 5), _best(steps, table, people, 5))


def _listed(steps: Steps, table: str, names: dict[int, str], classes: int) -> str:
    scores, labels = steps.columns(table, 4, 5), steps.columns(table, 5, 6)
    return _where_labelled(steps, scores, labels, person_classes(names, classes))


def _where_labelled(steps: Steps, scores: str, labels: str, people: list[int]) -> str:
    is_person = steps("Equal", steps("Cast", labels, to=onnx.TensorProto.INT64), people)
    return steps("ReduceMax", steps("Where", is_person, scores, 0.0), [2])


def _beside(path: Path, name: str) -> dict[str, Any]:
    """A hub repository keeps its graphs in onnx/, and its settings above that."""
    folders = [path.parent, *([path.parent.parent] if path.parent.name == "onnx" else [])]
    files = (folder / name for folder in folders if (folder / name).is_file())
    return next((json.loads(file.read_bytes()) for file in files), {})
