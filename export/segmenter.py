"""A person segmenter as an ONNX graph that keeps the contract in docs/stills.md."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import torchvision
from torch import Tensor, nn

from ..models.backbone import load_subset
from ..models.mask_fusion import MEAN, STD
from ..runtime.backends.host.sessions import CpuSession
from ..runtime.backends.probe import relative_error
from ..runtime.base.cache import digest, identity
from ..runtime.base.errors import GroupactError
from ..runtime.bundle.settings import SegmenterSettings
from ..runtime.frames.resize import resize
from ..runtime.people.masks import Segmenter
from ..train.pretrained import read_weights
from .graphs import declared_shape, read_graph, to_graph

CONTRACT = (
    "A segmenter takes `picture`, uint8 [1, 3, H, W], and gives `mask`, float32 [1, h, w], from "
    "0 to 1, both of fixed size. See docs/stills.md."
)
DEEPLABS = ("deeplabv3_resnet50", "deeplabv3_resnet101", "deeplabv3_mobilenet_v3_large")
PERSON = 15  # among Pascal VOC's classes
TOLERANCE = 1e-3


class PersonSegmenter(nn.Module):
    """torchvision's DeepLabV3, from raw pixels to how far each cell is a person rather than not."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.backbone, self.classifier = network.backbone, network.classifier
        self.mean, self.std = (nn.Buffer(torch.tensor(v).reshape(-1, 1, 1)) for v in (MEAN, STD))

    def forward(self, picture: Tensor) -> Tensor:
        logits = self.classifier(self.backbone((picture.float() - self.mean) / self.std)["out"])
        others = torch.cat([logits[:, :PERSON], logits[:, PERSON + 1 :]], dim=1).amax(dim=1)
        return (logits[:, PERSON] - others).sigmoid()  # above a half where "person" wins


def segmenter_graph(settings: SegmenterSettings) -> tuple[bytes, SegmenterSettings]:
    """The graph, and the settings with the name and the input size that it really has."""
    path = Path(settings.model)
    if path.suffix.lower() != ".onnx":
        return _deeplab(settings), settings.model_copy(
            update={"weights": Path(settings.weights).name}
        )
    model = read_graph(path, CONTRACT)
    values = (*model.graph.input, *model.graph.output)
    found = [(v.name, v.type.tensor_type.elem_type, len(declared_shape(v))) for v in values]
    wanted = [("picture", onnx.TensorProto.UINT8, 4), ("mask", onnx.TensorProto.FLOAT, 3)]
    shapes = [declared_shape(value) for value in values]
    if found != wanted or shapes[0][:2] != [1, 3] or not all(map(all, shapes)):
        has = ", ".join(
            f"{value.name} {shape}" for value, shape in zip(values, shapes, strict=True)
        )
        raise GroupactError(f"{path}: has {has}. {CONTRACT}")
    changes = {"model": path.name, "height": shapes[0][2], "width": shapes[0][3]}
    return model.SerializeToString(), settings.model_copy(update=changes)


def cpu_segmenter(graph: bytes, settings: SegmenterSettings) -> Segmenter:
    return Segmenter(CpuSession(graph), settings)


def segmenter_version(settings: SegmenterSettings) -> str:
    files = [Path(name) for name in (settings.model, settings.weights) if Path(name).is_file()]
    return digest(settings.model_dump_json(), *map(identity, files))


def _deeplab(settings: SegmenterSettings) -> bytes:
    if settings.model not in DEEPLABS:
        raise GroupactError(
            f"{settings.model}: is no segmenter. Give an ONNX file, none, "
            f"or one of {', '.join(DEEPLABS)}."
        )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = torchvision.models.get_model(settings.model, weights_backbone=None)
    try:
        if settings.weights == "hub":
            published = torchvision.models.get_model_weights(settings.model)["DEFAULT"]
            load_subset(network, published.get_state_dict(check_hash=True, weights_only=True))
        elif settings.weights != "random":
            load_subset(network, read_weights(Path(settings.weights)))
    except (OSError, ValueError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise GroupactError(
            f"{settings.weights}: gives no weights for {settings.model} ({cause}). "
            "Under [segmenter] in your recipe, set weights to torchvision's .pth file, or model "
            'to an ONNX file, or to "none" to use mask files.'
        ) from error
    segmenter = PersonSegmenter(network).eval()
    noise = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    picture = resize(noise, settings.height, settings.width)[None]
    graph = to_graph(
        segmenter, (torch.from_numpy(picture),), ["picture"], ["mask"]
    ).SerializeToString()
    with torch.no_grad():
        expected = segmenter(torch.from_numpy(picture)).numpy()
    if relative_error(CpuSession(graph)({"picture": picture})["mask"], expected) > TOLERANCE:
        raise GroupactError(
            f"{settings.model}: its ONNX form differs from PyTorch. Choose another."
        )
    return graph
