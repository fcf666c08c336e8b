"""I3D's inference form: time is the batch axis, and every layer is 2D.

A 3D convolution is a 2D one over neighbouring frames stacked as channels, and 2D kernels are the
fast and mature path of every runtime, above all in INT8. Between stages, channels come last, as
those kernels read and write them.
"""

import copy
import math
from functools import partial, reduce
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

from .i3d import I3D, Middle, Mixed, Pool, Unit, pad_same, same_padding
from .i3d_streaming import CUTS, StreamingI3D
from .stages import Part, Stage


def channels_last(values: Tensor) -> Tensor:
    return values.permute(0, 2, 3, 1)


def channels_first(values: Tensor) -> Tensor:
    return values.permute(0, 3, 1, 2)


def temporal_taps(frames: Tensor, kernel: int, stride: int) -> list[Tensor]:
    """For each position in a temporal kernel, the frame that every output step sees there."""
    if kernel == stride == 1:
        return [frames]
    steps = math.ceil(len(frames) / stride)
    padded = functional.pad(frames, (0,) * 6 + same_padding(len(frames), kernel, stride))
    return [padded[tap : tap + (steps - 1) * stride + 1 : stride] for tap in range(kernel)]


class PlanarUnit(nn.Module):
    def __init__(self, unit: Unit) -> None:
        super().__init__()
        conv, norm = unit.conv3d, unit.bn
        assert norm.running_mean is not None
        assert norm.running_var is not None
        weight, self.bias = fuse_conv_bn_weights(
            conv.weight, None, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        self.weight = nn.Parameter(weight.transpose(1, 2).flatten(1, 2))  # [out, T·in, H, W]
        self.kernel, self.stride, self.pads_time = conv.kernel_size, conv.stride, unit.pads_time

    def forward(self, frames: Tensor) -> Tensor:
        if self.kernel[0] == 1:
            stacked = frames
        elif self.pads_time:
            stacked = torch.cat(temporal_taps(frames, self.kernel[0], self.stride[0]), dim=1)
        elif len(frames) == 1:  # the first stage has stacked the frames of its step
            stacked = frames
        else:  # with sizes, or else OpenVINO takes three parts for colours to be reversed
            stacked = torch.cat(frames.split([1] * len(frames)), dim=1)
        stacked, padding = pad_same(stacked, self.kernel[1:], self.stride[1:])
        return functional.conv2d(stacked, self.weight, self.bias, self.stride[1:], padding).relu()


class PlanarPool(nn.Module):
    def __init__(self, pool: Pool) -> None:
        super().__init__()
        self.kernel, self.stride, self.pads_time = pool.kernel, pool.stride, pool.pads_time

    def forward(self, frames: Tensor) -> Tensor:
        if not self.pads_time:  # a stage has taken the maximum over time already
            return self._over_space(frames)
        taps = temporal_taps(self._over_space(frames), self.kernel[0], self.stride[0])
        return reduce(torch.maximum, taps)

    def _over_space(self, frames: Tensor) -> Tensor:
        kernel, stride = self.kernel[1:], self.stride[1:]
        if kernel == (1, 1):
            return frames
        margins = [
            same_padding(*axis) for axis in zip(frames.shape[2:], kernel, stride, strict=True)
        ]
        # Rounding up stands for the odd cell at the end, and saves a padded copy.
        return functional.max_pool2d(
            frames, kernel, stride, [before for before, _ in margins], ceil_mode=True
        )


def _first_in_stage(layer: nn.Module, steps: Tensor, frames: Tensor) -> Tensor:
    """`frames` is a view of `steps`, whose channels are last.

    Steps are selected before the view, so that each view has one reader and costs no copy.
    """
    if isinstance(layer, Mixed):
        paths = [second(_first_in_stage(first, steps, frames)) for first, second in layer.paths()]
        return torch.cat(paths, dim=1)
    if isinstance(layer, Middle):
        return channels_first(layer(steps))
    if isinstance(layer, PlanarPool):
        return layer(channels_first(steps.amax(dim=0, keepdim=True)))
    return layer(frames)


class PlanarI3D(I3D):
    """Takes one window, `[1, T, C, H, W]`. The streaming form runs only through its stages."""

    def __init__(self, source: I3D) -> None:
        super().__init__(source.flow_limit)
        # All channels have the same, so one number serves frames that are stacked.
        self.mean, self.std = source.mean[:1], source.std[:1]
        self.layers = copy.deepcopy(source.layers)
        self.standard, self._is_streaming = source.standard, isinstance(source, StreamingI3D)
        for parent in list(self.layers.modules()):
            for name, layer in parent.named_children():
                if isinstance(layer, Unit):
                    setattr(parent, name, PlanarUnit(layer))
                elif isinstance(layer, Pool):
                    setattr(parent, name, PlanarPool(layer))
                elif isinstance(layer, Middle):
                    layer.axis = 0

    def extract(self, frames: Tensor) -> list[Tensor]:
        return [self.layers(self.normalise(frames).squeeze(0)).mean(dim=0, keepdim=True)]

    def stages(self, length: int) -> list[Stage]:
        cuts = zip(self.stage_layers(), CUTS.values(), strict=False)
        return [
            Stage(Part(self, partial(self._step, level, layers)), *geometry)
            for level, (layers, geometry) in enumerate(cuts)
        ]

    def stage_layers(self) -> list[list[nn.Module]]:
        names = [name for name, _ in self.layers.named_children()]
        ends = [names.index(name) + 1 for name in CUTS if self._is_streaming]
        return [list(self.layers)[start:end] for start, end in pairwise([0, *ends])]

    def _step(self, level: int, layers: list[nn.Module], steps: Tensor) -> list[Tensor]:
        if level:
            steps = steps.squeeze(0)
            values = _first_in_stage(layers[0], steps, channels_first(steps))
        else:  # the cast comes first, as TensorRT cannot reshape uint8
            values = layers[0](self.normalise(steps.to(self.mean.dtype).flatten(1, 2)))
        for layer in layers[1:]:
            values = layer(values)
        is_last = level == len(CUTS) - 1
        return self.standardise_maps([values]) if is_last else [channels_last(values)]
