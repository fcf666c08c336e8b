"""A person detector as an ONNX graph that keeps the contract in docs/detectors.md."""

import json
import os
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from torch import Tensor, nn

from ..runtime.backends.host.sessions import CpuSession
from ..runtime.backends.probe import relative_error
from ..runtime.base.cache import cache_folder, digest, identity, recall, remember
from ..runtime.base.errors import GroupactError
from ..runtime.bundle.settings import DetectorSettings
from ..runtime.frames.resize import resize
from ..runtime.people.detector import Detector
from ..train.data.key_frames import Detecting
from .graphs import declared_shape, read_graph, to_graph
from .rewriting import inputs_of, simplified
from .stock_detector import wrap_stock
from .stock_layouts import RT_DETR, UnknownLayoutError

CONTRACT = (
    "A detector is a stock export of Ultralytics YOLO (detect, segment or pose), YOLOX, RT-DETR, "
    "D-FINE or DETR. Or it takes `picture`, uint8 [1, 3, H, W], and gives `boxes`, float32 "
    "[1, N, 4], and `scores`, float32 [1, N], all of fixed size. See docs/detectors.md."
)
RT_DETR_TYPES = {"rt_detr", "rt_detr_v2", "d_fine"}  # as transformers names them
STORED = {"model", "height", "width", "rate", "start_score", "keep_score", "overlap"}
TOLERANCE = 1e-2  # a rounding can swap one of the last candidates for another
REVISION = "1"  # of the wrapper below, so that a change to it makes cached graphs stale


class PersonDetector(nn.Module):
    """A set-prediction detector of the transformers library, from raw pixels to people."""

    def __init__(self, network: Any, processor: Any) -> None:
        super().__init__()
        self.network = network
        labels = {name.lower(): index for index, name in network.config.id2label.items()}
        self.person, self.classes = labels["person"], network.config.num_labels
        mean, std = (
            (processor.image_mean, processor.image_std) if processor.do_normalize else ([0], [1])
        )
        self.mean, self.std = (
            nn.Buffer(255.0 * torch.tensor(v).reshape(-1, 1, 1)) for v in (mean, std)
        )

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        output = self.network((picture.float() - self.mean) / self.std)
        # DETR has a class for "nothing" and a softmax. RT-DETR and D-FINE have neither.
        has_background = output.logits.shape[-1] > self.classes
        scores = output.logits.softmax(-1) if has_background else output.logits.sigmoid()
        centres, sizes = output.pred_boxes[..., :2], output.pred_boxes[..., 2:]
        return torch.cat([centres - sizes / 2, centres + sizes / 2], dim=-1), scores[
            ..., self.person
        ]


def detector_graph(settings: DetectorSettings) -> tuple[bytes, DetectorSettings]:
    """The graph, and the settings that it really has or that suit its family."""
    path = Path(settings.model)
    if path.suffix.lower() == ".onnx":
        graph, family = _from_file(path, settings)
        height, width = declared_shape(graph.graph.input[0])[2:]
        changes = {"model": path.name, "height": height, "width": width}
        return graph.SerializeToString(), _suited(settings, family).model_copy(update=changes)
    settings = _suited(settings, _transformers_family(settings.model))
    if path.is_dir():
        return _from_transformers(settings), settings.model_copy(update={"model": path.name})
    folder = cache_folder("detectors")
    key = digest(settings.model, f"{settings.height}x{settings.width}", REVISION)
    if not (content := recall(folder, key, "onnx")):
        remember(folder, key, "onnx", content := _from_transformers(settings))
    return content, settings


def detecting(settings: DetectorSettings | None) -> Detecting | None:
    """The detector that finds people in training clips."""
    if settings is None or settings.model == "none":
        return None
    path = Path(settings.model)
    if path.is_file():  # only its graph tells which scores suit it
        graph, suited = detector_graph(settings)
        version = digest(graph, str(suited.keep_shape))
        return Detecting(suited, version, lambda: cpu_detector(graph, suited))
    suited = _suited(settings, _transformers_family(settings.model))
    weights = [*map(identity, sorted(path.glob("*.safetensors")))]
    version = repr(
        (suited.model, suited.height, suited.width, suited.keep_shape, REVISION, weights)
    )
    return Detecting(suited, version, lambda: cpu_detector(*detector_graph(suited)))


def cpu_detector(graph: bytes, settings: DetectorSettings) -> Detector:
    return Detector(CpuSession(graph), settings)


def _suited(settings: DetectorSettings, family: dict[str, Any]) -> DetectorSettings:
    """What a recipe has set stands, except that a network that knows no padding is given none."""
    chosen = set(settings.model_fields_set)
    if chosen >= STORED:  # a checkpoint that lists every field: DETR's scores were not a choice
        chosen -= {"start_score", "keep_score"} - settings.model_dump(exclude_defaults=True).keys()
    changes = {name: value for name, value in family.items() if name not in chosen}
    if family.get("keep_shape") is False:
        changes["keep_shape"] = False
    if "keep_score" in changes:
        start = changes.get("start_score", settings.start_score)
        changes["keep_score"] = min(changes["keep_score"], start)
    return settings.model_copy(update=changes)


def _transformers_family(name: str) -> dict[str, Any]:
    if name == DetectorSettings().model:  # the defaults are its own
        return {}
    from huggingface_hub import hf_hub_download

    with suppress(OSError, ValueError):  # loading the network names the cause
        is_local = Path(name).is_dir()
        config = Path(name, "config.json") if is_local else hf_hub_download(name, "config.json")
        if json.loads(Path(config).read_bytes()).get("model_type") in RT_DETR_TYPES:
            return RT_DETR
    return {}


def _from_file(path: Path, settings: DetectorSettings) -> tuple[onnx.ModelProto, dict[str, Any]]:
    try:
        model = onnx.load(path)
    except (OSError, DecodeError, onnx.checker.ValidationError) as error:
        raise GroupactError(f"{path}: is not a readable ONNX file. {CONTRACT}") from error
    inputs = inputs_of(model.graph)
    if not inputs or not model.graph.output or "picture" in inputs:
        return _own_graph(path), {"keep_shape": False}
    shapes = inputs | {value.name: declared_shape(value) for value in model.graph.output}
    try:
        return wrap_stock(model, path, settings)
    except UnknownLayoutError:
        raise _misfit(path, shapes) from None


def _misfit(path: Path, shapes: dict[str, list[int]]) -> GroupactError:
    has = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
    return GroupactError(f"{path}: has {has}. {CONTRACT}")


def _own_graph(path: Path) -> onnx.ModelProto:
    model = read_graph(path, CONTRACT)
    values = (*model.graph.input, *model.graph.output)
    found = {
        value.name: (value.type.tensor_type.elem_type, declared_shape(value)) for value in values
    }
    size, count = (
        found.get(name, (0, []))[1][start:] for name, start in (("picture", 2), ("scores", 1))
    )
    wanted = {
        "picture": (onnx.TensorProto.UINT8, [1, 3, *size[:2]]),
        "boxes": (onnx.TensorProto.FLOAT, [1, *count[:1], 4]),
        "scores": (onnx.TensorProto.FLOAT, [1, *count[:1]]),
    }
    if found != wanted or len(size + count) != 3 or not all(size + count):
        raise _misfit(path, {name: shape for name, (_, shape) in found.items()})
    return model


def _from_transformers(settings: DetectorSettings) -> bytes:
    os.environ["TRANSFORMERS_DISABLE_TORCH_CHECK"] = "1"  # its run-time checks have no ONNX form
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            network = transformers.AutoModelForObjectDetection.from_pretrained(
                settings.model,
                attn_implementation="eager",
                use_safetensors=True,
                trust_remote_code=False,
            )
            processor = transformers.AutoImageProcessor.from_pretrained(
                settings.model, trust_remote_code=False
            )
        detector = PersonDetector(network, processor).eval()
    except (OSError, ValueError, KeyError) as error:
        raise GroupactError(
            f"{settings.model}: is not a usable person detector ({str(error).splitlines()[0]}). "
            'Check the name and the network, or choose another detector, or "none".'
        ) from error
    noise = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    picture = torch.from_numpy(resize(noise, settings.height, settings.width))[None]
    graph = simplified(to_graph(detector, (picture,), ["picture"], ["boxes", "scores"]))
    content = graph.SerializeToString()
    with torch.no_grad():
        expected = [np.sort(values[0].numpy(), axis=0) for values in detector(picture)]
    detections = cpu_detector(content, settings).candidates(noise)
    found = [np.sort(values, axis=0) for values in detections]
    if max(map(relative_error, found, expected)) > TOLERANCE:
        raise GroupactError(
            f"{settings.model}: its ONNX form differs from PyTorch. Choose another detector."
        )
    return content
