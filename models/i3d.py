"""Inflated Inception-v1 (Carreira and Zisserman, 2017), with the names of the Kinetics files."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from .backbone import Backbone, load_subset

Triple = tuple[int, int, int]


def same_padding(size: int, kernel: int, stride: int) -> tuple[int, int]:
    """TensorFlow's SAME padding along one axis: the odd cell goes at the end."""
    total = max(kernel - (size % stride or stride), 0)
    return total // 2, total - total // 2


def pad_same(
    values: Tensor, kernel: Sequence[int], stride: Sequence[int]
) -> tuple[Tensor, list[int]]:
    """Pad the last axes for SAME. What can be left to the layer's own padding is returned."""
    axes = zip(values.shape[-len(kernel) :], kernel, stride, strict=True)
    margins = [same_padding(*axis) for axis in axes]
    if all(before == after for before, after in margins):
        return values, [before for before, _ in margins]
    flat = [cells for margin in reversed(margins) for cells in margin]
    return functional.pad(values, flat), [0] * len(kernel)


def pad_clip(
    clip: Tensor, kernel: Sequence[int], stride: Sequence[int], pads_time: bool
) -> tuple[Tensor, list[int]]:
    if pads_time:
        return pad_same(clip, kernel, stride)
    clip, padding = pad_same(clip, kernel[1:], stride[1:])
    return clip, [0, *padding]


class Unit(nn.Module):
    """Convolution, BatchNorm and ReLU."""

    pads_time = True

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> None:
        super().__init__()
        self.conv3d = nn.Conv3d(inputs, outputs, kernel, stride, bias=False)
        self.bn = nn.BatchNorm3d(outputs, eps=1e-3)
        nn.init.kaiming_normal_(self.conv3d.weight, nonlinearity="relu")

    def forward(self, clip: Tensor) -> Tensor:
        conv = self.conv3d
        clip, padding = pad_clip(clip, conv.kernel_size, conv.stride, self.pads_time)
        return self.bn(functional.conv3d(clip, conv.weight, None, conv.stride, padding)).relu()


class Pool(nn.Module):
    """Max pooling. It follows a ReLU, so padding with zeros changes no maximum."""

    pads_time = True

    def __init__(self, kernel: Triple, stride: Triple) -> None:
        super().__init__()
        self.kernel, self.stride = kernel, stride

    def forward(self, clip: Tensor) -> Tensor:
        clip, padding = pad_clip(clip, self.kernel, self.stride, self.pads_time)
        if any(size < cells for size, cells in zip(clip.shape[2:], self.kernel, strict=True)):
            # PyTorch wants room for the kernel before it pads.
            clip = functional.pad(clip, [cells for cells in padding[::-1] for _ in range(2)])
            padding = [0, 0, 0]
        return functional.max_pool3d(clip, self.kernel, self.stride, padding)


class Middle(nn.Module):
    """Drops the first and last step, as a kernel of three steps does without padding."""

    def __init__(self, axis: int) -> None:
        super().__init__()
        self.axis = axis

    def forward(self, clip: Tensor) -> Tensor:
        return clip.narrow(self.axis, 1, clip.shape[self.axis] - 2)


class Mixed(nn.Module):
    def __init__(self, inputs: int, *widths: int) -> None:
        super().__init__()
        b0, b1a, b1b, b2a, b2b, b3b = widths
        self.b0a: nn.Module = nn.Identity()
        self.b0 = Unit(inputs, b0)
        self.b1a, self.b1b = Unit(inputs, b1a), Unit(b1a, b1b, 3)
        self.b2a, self.b2b = Unit(inputs, b2a), Unit(b2a, b2b, 3)
        self.b3a, self.b3b = Pool((3, 3, 3), (1, 1, 1)), Unit(inputs, b3b)

    def paths(self) -> list[tuple[nn.Module, nn.Module]]:
        return [
            (self.b0a, self.b0),
            (self.b1a, self.b1b),
            (self.b2a, self.b2b),
            (self.b3a, self.b3b),
        ]

    def forward(self, clip: Tensor) -> Tensor:
        return torch.cat([second(first(clip)) for first, second in self.paths()], dim=1)


class I3D(Backbone):
    """Up to Mixed_4f, averaged over time. Pixels and clipped flow are scaled to [-1, 1]."""

    channels = 832

    def __init__(self, flow_limit: float | None) -> None:
        if flow_limit is None:
            super().__init__(None, [127.5] * 3, [127.5] * 3)
        else:
            super().__init__(flow_limit, [0.0] * 2, [flow_limit] * 2)
        self.layers = nn.Sequential(
            OrderedDict[str, nn.Module](
                Conv3d_1a_7x7=Unit(len(self.mean), 64, 7, 2),
                MaxPool3d_2a_3x3=Pool((1, 3, 3), (1, 2, 2)),
                Conv3d_2b_1x1=Unit(64, 64),
                Conv3d_2c_3x3=Unit(64, 192, 3),
                MaxPool3d_3a_3x3=Pool((1, 3, 3), (1, 2, 2)),
                Mixed_3b=Mixed(192, 64, 96, 128, 16, 32, 32),
                Mixed_3c=Mixed(256, 128, 128, 192, 32, 96, 64),
                MaxPool3d_4a_3x3=Pool((3, 3, 3), (2, 2, 2)),
                Mixed_4b=Mixed(480, 192, 96, 208, 16, 48, 64),
                Mixed_4c=Mixed(512, 160, 112, 224, 24, 64, 64),
                Mixed_4d=Mixed(512, 128, 128, 256, 24, 64, 64),
                Mixed_4e=Mixed(512, 112, 144, 288, 32, 64, 64),
                Mixed_4f=Mixed(528, 256, 160, 320, 32, 128, 128),
            )
        )

    def load_pretrained(self, weights: dict[str, Tensor]) -> None:
        load_subset(self.layers, weights)

    def extract(self, frames: Tensor) -> list[Tensor]:
        clip = self.normalise(frames).transpose(1, 2)
        return [self.layers(clip.contiguous(memory_format=torch.channels_last_3d)).mean(dim=2)]
