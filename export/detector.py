"""A person detector as an ONNX graph that keeps the contract in docs/people.md."""

import os
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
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

CONTRACT = (
    "A detector takes `picture`, uint8 [1, 3, H, W], and gives `boxes`, float32 [1, N, 4], and "
    "`scores`, float32 [1, N], all of fixed size. See docs/people.md."
)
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
    """The graph, and the settings with the name and the input size that it really has."""
    path = Path(settings.model)
    if path.suffix.lower() == ".onnx":
        graph = _own_graph(path)
        height, width = declared_shape(graph.graph.input[0])[2:]
        changes = {"model": path.name, "height": height, "width": width}
        return graph.SerializeToString(), settings.model_copy(update=changes)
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
    files = [path] if path.is_file() else sorted(path.glob("*.safetensors"))
    version = repr(
        (settings.model, settings.height, settings.width, REVISION, [*map(identity, files)])
    )
    return Detecting(settings, version, lambda: cpu_detector(*detector_graph(settings)))


def cpu_detector(graph: bytes, settings: DetectorSettings) -> Detector:
    return Detector(CpuSession(graph), settings)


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
        has = ", ".join(f"{name} {shape}" for name, (_, shape) in found.items())
        raise GroupactError(f"{path}: has {has}. {CONTRACT}")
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
    graph = _simplified(to_graph(detector, (picture,), ["picture"], ["boxes", "scores"]))
    with torch.no_grad():
        expected = [np.sort(values[0].numpy(), axis=0) for values in detector(picture)]
    detections = cpu_detector(graph, settings).candidates(noise)
    found = [np.sort(values, axis=0) for values in detections]
    if max(map(relative_error, found, expected)) > TOLERANCE:
        raise GroupactError(
            f"{settings.model}: its ONNX form differs from PyTorch. Choose another detector."
        )
    return graph


def _simplified(model: onnx.ModelProto) -> bytes:
    """With position codes precomputed and frozen norms folded, still in standard operators."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as scratch:
        options.optimized_model_filepath = str(Path(scratch, "detector.onnx"))
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        simplified = onnx.load(options.optimized_model_filepath)
    del simplified.opset_import[:]
    simplified.opset_import.extend(model.opset_import)
    return simplified.SerializeToString()
