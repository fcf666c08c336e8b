import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.transformers.float16 import convert_float_to_float16

from groupact.calibration.int8 import to_integer
from groupact.calibration.ranges import RangeRecorder
from groupact.export.detector import cpu_detector, detecting, detector_graph
from groupact.export.half import to_half
from groupact.export.rewriting import Steps
from groupact.runtime import GroupactError
from groupact.runtime.bundle.settings import DetectorSettings
from groupact.runtime.gpu.engines.builder import build_engine

HEIGHT, WIDTH, ANCHORS = 64, 96, 126
PICTURE = np.full((HEIGHT, WIDTH, 3), (204, 102, 51), np.uint8)  # its red is 0.8 of white
CORNERS, CENTRED = np.array([24.0, 8, 48, 56]), np.array([36.0, 32, 24, 48])
SIDES = np.array([WIDTH, HEIGHT] * 2)
NAMES = {"names": "{0: 'dog', 1: 'Person', 2: 'car'}", "stride": "32", "task": "detect"}


class Tiny(Steps):
    """A network that sees one person, and is as sure of them as `channel` is bright."""

    def __init__(self, image="images", shape=(1, 3, HEIGHT, WIDTH), channel=0, folds=False):
        self.graph = helper.make_graph([], "tiny", [], [])
        super().__init__(self.graph, "tiny")
        self.takes(image, TensorProto.FLOAT, shape)
        pixels = self("Slice", image, [0], [HEIGHT], [2], [2]) if folds else image
        self.plane = self("Conv", pixels, np.eye(3)[channel].reshape(1, 3, 1, 1))
        self.level = self("Reshape", self("GlobalAveragePool", self.plane), [1, 1, 1])

    def takes(self, name, kind, shape):
        self.graph.input.append(helper.make_tensor_value_info(name, kind, shape))

    def table(self, count, row, column, gain=1.0, place=0):
        """Zeros but for one row, to whose `column` the brightness is added."""
        fixed, varying = np.zeros((2, 1, count, len(row)))
        fixed[0, place], varying[0, place, column] = row, gain
        return self("Add", self("Mul", self.level, varying), fixed)

    def top(self, scores, count):
        self.nodes.append(helper.make_node("TopK", [scores, self("Abs", [count])], ["top", "at"]))
        return "top", "at"

    def selected(self, rows, count):
        _, places = self.top(self("Reshape", self.columns(rows, 4, 5), [-1]), count)
        return self("Gather", rows, places, axis=1)

    def deformable(self):
        sampled = self("GridSample", self.plane, np.zeros((1, 1, 1, 2)))
        self.level = self("Reshape", sampled, [1, 1, 1])

    def model(self, metadata=None, opset=17, **outputs):
        for name, tensor in outputs.items():
            self.ending_in(name, "Identity", tensor)
            kind = TensorProto.INT64 if name == "labels" else TensorProto.FLOAT
            self.graph.output.append(helper.make_tensor_value_info(name, kind, None))
        self.graph.node.extend(self.nodes)
        opsets = [helper.make_opsetid("", opset)]
        model = helper.make_model(self.graph, opset_imports=opsets, ir_version=9)
        helper.set_model_props(model, metadata or {})
        return onnx.shape_inference.infer_shapes(model)


def yolo(metadata=NAMES, classes=3, person=1, opset=17, **options):
    tiny = Tiny(**options)
    rows = tiny.table(ANCHORS, [*CENTRED, *[0] * classes], 4 + person)
    return tiny.model(metadata, opset, output0=tiny("Transpose", rows, perm=[0, 2, 1]))


def yolo_selecting(has_head=True):
    """It lists only the surest row, which is a car, unless the graph is cut before that."""
    tiny = Tiny()
    if not has_head:
        rows = tiny(
            "Concat", *(tiny.table(1, [*CORNERS, 0, n], 4, 1.2 - n / 5) for n in (0, 1)), axis=1
        )
        return tiny.model(NAMES, output0=tiny.selected(rows, 2))
    logit = np.log(4) + 9  # a sigmoid gives 0.8
    anchor, reach = CENTRED[:2, None] / 8, tiny("Mul", tiny.level, CENTRED[2:, None] / 16 / 0.8)
    sides = tiny("Concat", tiny("Sub", anchor, reach), tiny("Add", anchor, reach), axis=1)
    logits = tiny("Add", tiny("Mul", tiny.level, [[0], [logit / 0.8], [0]]), [[-9.0], [-9], [9]])
    head = tiny("Concat", tiny("Mul", sides, 8.0), tiny("Sigmoid", logits), axis=1)
    rows = tiny("Transpose", tiny("Concat", head, head, axis=2), perm=[0, 2, 1])
    car = tiny(
        "Concat",
        tiny.columns(rows, 0, 4),
        tiny.columns(rows, 6, 7),
        np.full((1, 2, 1), 2.0),
        axis=2,
    )
    return tiny.model(NAMES, output0=tiny.selected(car, 1))


def yolo_v5():
    tiny = Tiny()
    return tiny.model(NAMES, output0=tiny.table(3 * ANCHORS, [*CENTRED, 0.9, 1, 0, 0], 6, 1 / 0.9))


def ultralytics_rt_detr(is_listed):
    tiny = Tiny()
    tiny.deformable()
    row, column = ([0, 1], 4) if is_listed else ([0.3, 0], 5)
    metadata = NAMES | {"names": "{0: 'dog', 1: 'person'}"}  # both forms then have six columns
    return tiny.model(metadata, 20, output0=tiny.table(30, [*CENTRED / SIDES, *row], column))


def yolox(is_decoded=False, classes=80, folds=True):
    tiny = Tiny(channel=2, folds=folds)
    box = [36 / 16 - 2, 32 / 16 - 1, np.log(24 / 16), np.log(48 / 16)]
    box = np.log(CENTRED) if is_decoded else box
    # The second grid's cell in row 1 and column 2.
    rows = tiny.table(ANCHORS, [*box, 0.9, *[0] * classes], 5, 1 / 255 / 0.9, place=96 + 6 + 2)
    if is_decoded:
        rest = tiny.columns(rows, 4, 5 + classes)
        rows = tiny("Concat", tiny("Exp", tiny.columns(rows, 0, 4)), rest, axis=2)
    return tiny.model(opset=11, output=rows)


def logits(tiny, classes, person, level=0.8):
    """That give the person 0.8, by a sigmoid or by a softmax."""
    row = [*[-30.0] * (classes - 1), 0 if classes == 92 else -30]
    return tiny.table(1, row, person, (30 + np.log(4)) / level)


def rt_detr(classes=80):
    tiny = Tiny(shape=("N", 3, HEIGHT, WIDTH))
    tiny.takes("orig_target_sizes", TensorProto.INT64, ("N", 2))
    sizes = tiny("Tile", tiny("Cast", "orig_target_sizes", to=TensorProto.FLOAT), [1, 2])
    every = tiny("Reshape", tiny("Sigmoid", logits(tiny, classes, 0)), [1, -1])
    scores, labels = tiny.top(every, 2)
    boxes = tiny("Mul", np.tile(CORNERS / SIDES, (1, 2, 1)), sizes)
    return tiny.model(opset=16, labels=labels, boxes=boxes, scores=scores)


def transformers(classes=80, person=0, level=0.8, shape=("batch", "channels", HEIGHT, WIDTH)):
    tiny = Tiny("pixel_values", shape)
    if classes == 92:
        tiny.takes("pixel_mask", TensorProto.INT64, ("batch", 64, 64))
    else:
        tiny.deformable()
    boxes = tiny.table(1, CENTRED / SIDES, 0, gain=0)
    return tiny.model(logits=logits(tiny, classes, person, level), pred_boxes=boxes)


LAYOUTS = {
    "yolo": yolo,
    "yolo unnamed": lambda: yolo({"names": str({n: str(n) for n in range(80)})}, 80, 0),
    "yolo dynamic": lambda: yolo(shape=("batch", 3, "height", "width"), opset=21),
    "yolo half": lambda: convert_float_to_float16(yolo()),
    "yolo half inside": lambda: convert_float_to_float16(yolo(), keep_io_types=True),
    "yolo with masks": lambda: yolo(NAMES | {"task": "segment"}, classes=35),
    "yolo selecting": yolo_selecting,
    "yolo listed": lambda: yolo_selecting(has_head=False),
    "yolo v5": yolo_v5,
    "yolox": yolox,
    "yolox decoded": lambda: yolox(is_decoded=True),
    "ultralytics rt-detr": lambda: ultralytics_rt_detr(False),
    "ultralytics rt-detr listed": lambda: ultralytics_rt_detr(True),
    "rt-detr": rt_detr,
    "transformers rt-detr": transformers,
    "transformers detr": lambda: transformers(92, 1, (0.8 - 0.485) / 0.229),
}


def opened(model, folder, **settings):
    onnx.save(model, folder / "stock.onnx")
    settings = {"height": HEIGHT, "width": WIDTH} | settings
    return detector_graph(DetectorSettings(model=str(folder / "stock.onnx"), **settings))


def assert_finds_the_person(graph, settings, tolerance=5e-3):
    boxes, scores = cpu_detector(graph, settings).candidates(PICTURE)
    assert (scores > 0.1).sum() == 1
    assert scores.max() == pytest.approx(0.8, abs=tolerance)
    assert boxes[scores.argmax()] == pytest.approx(CORNERS / SIDES, abs=tolerance)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_finds_its_person_in_every_precision(layout, tmp_path):
    graph, settings = opened(LAYOUTS[layout](), tmp_path)
    assert_finds_the_person(graph, settings)
    model = onnx.load_from_string(graph)
    assert_finds_the_person(to_half(model).SerializeToString(), settings, 0.02)
    recorder = RangeRecorder(model)
    recorder({"picture": PICTURE.transpose(2, 0, 1)[None]})
    integer = to_integer(model, "uint8", recorder.ranges())
    assert_finds_the_person(integer.SerializeToString(), settings, 0.05)
    # The wrapped graph keeps the contract, so it opens as a file of one's own.
    assert_finds_the_person(*opened(model, tmp_path))


def test_a_transformers_file_is_read_with_the_settings_beside_it(tmp_path):
    size = {"height": HEIGHT, "width": WIDTH}
    processor = {
        "do_normalize": True,
        "image_mean": [0.5] * 3,
        "image_std": [0.2] * 3,
        "size": size,
    }
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
    (tmp_path / "config.json").write_text('{"id2label": {"0": "ball", "1": "player"}}')
    (tmp_path / "onnx").mkdir()
    model = transformers(2, 1, level=1.5, shape=("batch", 3, "height", "width"))
    graph, settings = opened(model, tmp_path / "onnx", height=320, width=320)
    assert (settings.height, settings.width) == (HEIGHT, WIDTH)
    assert_finds_the_person(graph, settings)


def test_an_open_size_is_the_recipes_rounded_up_to_the_stride(tmp_path):
    _, settings = opened(LAYOUTS["yolo dynamic"](), tmp_path, height=360, width=640)
    assert (settings.model, settings.height, settings.width) == ("stock.onnx", 384, 640)


@pytest.mark.parametrize(
    ("layout", "given", "expected"),
    [
        ("yolo", {}, (0.4, 0.15, True)),
        ("yolox", {"start_score": 0.8, "keep_shape": False}, (0.8, 0.15, False)),
        ("yolo", {"start_score": 0.1}, (0.1, 0.1, True)),
        ("rt-detr", {"keep_shape": True}, (0.5, 0.2, False)),
        ("transformers detr", {"keep_shape": True}, (0.8, 0.4, True)),
    ],
)
def test_a_family_has_its_own_settings_in_export_and_training(layout, given, expected, tmp_path):
    _, exported = opened(LAYOUTS[layout](), tmp_path, **given)
    trained = detecting(DetectorSettings(model=str(tmp_path / "stock.onnx"), **given)).settings
    for settings in (exported, trained):
        assert (settings.start_score, settings.keep_score, settings.keep_shape) == expected


@pytest.mark.parametrize(("given", "expected"), [({}, 0.4), ({"start_score": 0.6}, 0.6)])
def test_the_scores_follow_the_family_after_a_checkpoint(given, expected, tmp_path):
    stored = json.loads(DetectorSettings(**given).model_dump_json(exclude={"model"}))
    _, settings = opened(yolo(), tmp_path, **stored)
    assert (settings.start_score, settings.keep_score) == (expected, 0.15)


def test_a_transformers_folder_has_its_familys_settings(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "d_fine"}')
    settings = detecting(DetectorSettings(model=str(tmp_path), keep_shape=True)).settings
    assert (settings.start_score, settings.keep_shape) == (0.5, False)


def test_a_file_of_ones_own_is_given_stretched_pictures(tmp_path):
    own = onnx.load_from_string(opened(yolo(), tmp_path)[0])
    _, settings = opened(own, tmp_path, keep_shape=True)
    assert (settings.start_score, settings.keep_shape) == (0.8, False)


def with_node(model, operator):
    model.graph.node.append(helper.make_node(operator, ["images", "one"], ["spare"]))
    model.graph.initializer.append(numpy_helper.from_array(np.float32(1), "one"))
    return model


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: yolo({"names": "['dog', 'cat', 'car']"}), "no class named person, only dog, cat"),
        (lambda: yolo({"names": "{0: 'dog"}), "class names.* cannot be read"),
        (lambda: yolox(classes=7), "does not name its classes"),
        (lambda: rt_detr(classes=366), "does not name its classes"),
        (lambda: yolo(shape=(8, 3, HEIGHT, WIDTH)), "takes 8 pictures at once"),
        (lambda: yolo(NAMES | {"task": "obb"}), r"has images \[1, 3, 64, 96\], output0"),
        (lambda: yolox(folds=False), r"has images .* output \[1, 126, 85\]. A detector is"),
        (lambda: with_node(yolo(), "QuantizeLinear"), "is quantised"),
        (lambda: with_node(yolo(), "EfficientNMS_TRT"), "cannot be run.*EfficientNMS_TRT"),
    ],
)
def test_a_file_that_does_not_fit_gets_one_message(make, message, tmp_path):
    with pytest.raises(GroupactError, match=rf"stock\.onnx: .*{message}"):
        opened(make(), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["yolo selecting", "yolox", "rt-detr"])
def test_tensorrt_builds_a_wrapped_graph(layout, tmp_path):
    pytest.importorskip("tensorrt_rtx")
    graph, _ = opened(LAYOUTS[layout](), tmp_path)
    half = to_half(onnx.load_from_string(graph)).SerializeToString()
    assert build_engine(half, layout, 89, b"")[0]


@pytest.mark.slow
def test_stock_exports_find_what_their_own_libraries_find(tmp_path):
    if not os.environ.get("GROUPACT_TEST_PEERS"):
        pytest.skip("GROUPACT_TEST_PEERS names no folder with Ultralytics and YOLOX; see .ci/run")
    script = Path(__file__).with_name("peer_detectors.py")
    subprocess.run([sys.executable, script, tmp_path], check=True)
    files = sorted(tmp_path.glob("*.onnx"))
    assert len(files) == 10
    for file in files:
        theirs = np.load(file.with_suffix(".npz"))
        height, width = theirs["picture"].shape[:2]
        graph, settings = detector_graph(
            DetectorSettings(model=str(file), height=height, width=width)
        )
        boxes, scores = cpu_detector(graph, settings).candidates(theirs["picture"])
        wanted = (theirs["boxes"] / ((width, height) * 2)).clip(0, 1)
        apart = abs(wanted[:, None] - boxes.clip(0, 1)).max(axis=2)
        # Random weights give tiny scores, so they are compared by ratio, down to FP32's rounding.
        ratios = (scores + 1e-4) / (theirs["scores"][:, None] + 1e-4)
        worst = np.maximum(apart, abs(ratios - 1)).min(axis=1).max()
        assert worst < (0.03 if "half" in file.stem else 2e-3), file.name
