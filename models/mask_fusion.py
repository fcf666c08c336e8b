"""Two encoders, one on a group's picture and one on its person mask, joined by sums.

The model is that of doi:10.1007/978-3-030-30645-8_26.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import timm
import torch
from timm.models import is_model_in_modules
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import vgg

from .backbone import Backbone, load_subset

VGG = "vgg16_bn"
MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # ImageNet's
Blocks = list[list[nn.Module]]


class VggEncoder(nn.Module):
    channels, stem = 512, "features.0.weight"

    def __init__(self) -> None:
        super().__init__()
        self.features = vgg.make_layers(vgg.cfgs["D"], batch_norm=True)

    def blocks(self) -> Blocks:
        """Each unit is a convolution, its BatchNorm and its ReLU."""
        pools = [n for n, layer in enumerate(self.features) if isinstance(layer, nn.MaxPool2d)]
        return [
            [self.features[start : start + 3] for start in range(first + 1, last, 3)]
            for first, last in pairwise([-1, *pools])
        ]

    def after_block(self, values: Tensor) -> Tensor:
        return functional.max_pool2d(values, 2)


class MobileEncoder(nn.Module):
    """A MobileNet or its kin. Its blocks are the stem and the stages, the last two as one."""

    stem = "conv_stem.weight"

    def __init__(self, name: str) -> None:
        super().__init__()
        families = ("mobilenetv3", "efficientnet")
        if not is_model_in_modules(name, families):
            raise ValueError(f"{name} is not {VGG}, nor a MobileNet or EfficientNet of timm")
        network: Any = timm.create_model(name, features_only=True)
        self.conv_stem, self.bn1, self.stages = network.conv_stem, network.bn1, network.blocks
        self.activation = getattr(network, "act1", nn.Identity())
        self.channels = network.feature_info.channels()[-1]

    def blocks(self) -> Blocks:
        *early, late, last = (list(stage) for stage in self.stages)
        return [[nn.Sequential(self.conv_stem, self.bn1, self.activation)], *early, late + last]

    def after_block(self, values: Tensor) -> Tensor:
        return values


class MaskFusion(Backbone):
    """Takes `[B, 1, 4, H, W]`: RGB, and a mask that is 255 on people.

    `fusion` is "sparse", "dense" or "late", or "rgb" or "mask" for one stream alone. VGG's first
    fully connected layer is a convolution over the whole map, and the head holds the other two.
    """

    def __init__(self, name: str, fusion: str, size: Sequence[int], features: int) -> None:
        super().__init__(None, [*MEAN, sum(MEAN) / 3], [*STD, sum(STD) / 3])
        self.fusion, is_vgg = fusion, name.partition(".")[0] == VGG
        self.streams = nn.ModuleDict()
        for stream in (fusion,) if fusion in ("rgb", "mask") else ("rgb", "mask"):
            self.streams[stream] = encoder = VggEncoder() if is_vgg else MobileEncoder(name)
            if stream == "mask":
                stem = encoder.get_parameter(encoder.stem)
                stem.data = stem.data[:, :1].clone()
        self.channels, self.dense = encoder.channels, None
        if is_vgg:
            self.dense = nn.Conv2d(self.channels, features, (size[0] // 32, size[1] // 32))
            self.channels = features

    def extract(self, frames: Tensor) -> list[Tensor]:
        pixels = self.normalise(frames).squeeze(1).contiguous(memory_format=torch.channels_last)
        inputs = {"rgb": pixels[:, :3], "mask": pixels[:, 3:]}
        values = [inputs[stream] for stream in self.streams]
        encoders: list[Any] = list(self.streams.values())
        blocks = list(zip(*(encoder.blocks() for encoder in encoders), strict=True))
        for number, block in enumerate(blocks, 1):
            for position, units in enumerate(zip(*block, strict=True), 1):
                values = [unit(one) for unit, one in zip(units, values, strict=True)]
                ends_block = position == len(block[0])
                sums = {
                    "dense": True,
                    "sparse": ends_block,
                    "late": ends_block and number == len(blocks),
                }
                if sums.get(self.fusion):
                    values[0] = values[0] + values[1]
            values = [encoders[0].after_block(one) for one in values]
        if self.dense is None:
            return values[:1]
        return [functional.dropout(self.dense(values[0]).relu(), 0.5, self.training)]

    def load_pretrained(self, weights: dict[str, Tensor]) -> None:
        weights = {name.replace("blocks.", "stages.", 1): one for name, one in weights.items()}
        for stream, encoder in self.streams.items():
            stem = str(encoder.stem)
            grey = (
                {stem: weights[stem].mean(1, keepdim=True)}
                if stream == "mask" and stem in weights
                else {}
            )
            load_subset(encoder, weights | grey)
        if self.dense is not None:
            kernel, bias = _fully_connected(weights, 1, self.channels)
            kernel, size = kernel.reshape(len(kernel), -1, 7, 7), self.dense.kernel_size
            resized = functional.interpolate(kernel, size, mode="bilinear", align_corners=True)
            # Scaled, so that a uniform map gives what it gave before.
            load_subset(self.dense, {"weight": resized * 49 / (size[0] * size[1]), "bias": bias})

    def load_pretrained_head(self, weights: dict[str, Tensor], embed: nn.Linear) -> None:
        if self.dense is not None:
            kernel, bias = _fully_connected(weights, 2, embed.out_features)
            load_subset(embed, {"weight": kernel.flatten(1)[:, : self.channels], "bias": bias})


def _fully_connected(weights: dict[str, Tensor], layer: int, width: int) -> tuple[Tensor, Tensor]:
    """The first `width` units of one of VGG's layers, under timm's name or torchvision's."""
    for name in (f"pre_logits.fc{layer}", f"classifier.{3 * (layer - 1)}"):
        if f"{name}.weight" in weights:
            return weights[f"{name}.weight"][:width], weights[f"{name}.bias"][:width]
    raise ValueError("it has no fully connected layers")
