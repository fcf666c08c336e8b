"""I3D with a receptive field short enough to stream: 23 frames, centred on the key frame.

Up to Mixed_3c nothing is padded in time, so an activation is the same in every window that holds
it and can be kept. Mixed_4 would reach over 63 frames, so its kernels are flattened in time.
"""

import torch
from torch import Tensor, nn

from .i3d import I3D, Middle, Mixed, Pool, Unit

FRAMES = 23
# The last layer of each stage, with the stage's span and spacing. Cuts follow poolings where they
# can, as that keeps the state small.
CUTS = {
    "MaxPool3d_2a_3x3": (7, 1),
    "MaxPool3d_3a_3x3": (3, 2),
    "Mixed_3b": (3, 2),
    "MaxPool3d_4a_3x3": (3, 2),
    "Mixed_4f": (3, 2),
}
# Mixed_4 runs over three steps in the windowed form, where each outer tap meets padding once.
TAP_WEIGHTS = (2 / 3, 1.0, 2 / 3)


class StreamingI3D(I3D):
    """Takes the newest `FRAMES` frames of its window."""

    def __init__(self, flow_limit: float | None) -> None:
        super().__init__(flow_limit)
        windowed, self.layers = self.layers, nn.Sequential()
        for name, layer in windowed.named_children():
            if name == "MaxPool3d_4a_3x3":  # a maximum separates, and space shrinks the state
                self.layers.add_module(name, Pool((1, 3, 3), (1, 2, 2)))
                name, layer = "MaxPool3d_4a_time", Pool((3, 1, 1), (1, 1, 1))
            (_flatten if name.startswith("Mixed_4") else _unpad)(layer)
            self.layers.add_module(name, layer)

    def load_pretrained(self, weights: dict[str, Tensor]) -> None:
        flattened = {
            name: torch.einsum("oithw,t->oihw", kernel, kernel.new_tensor(TAP_WEIGHTS))[:, :, None]
            for name, kernel in weights.items()
            if name.startswith("Mixed_4") and kernel.shape[2:] == (3, 3, 3)
        }
        super().load_pretrained(weights | flattened)

    def extract(self, frames: Tensor) -> list[Tensor]:
        return super().extract(frames[:, -FRAMES:])


def _unpad(layer: nn.Module) -> None:
    for part in list(layer.modules()):
        if isinstance(part, Unit | Pool):
            part.pads_time = False
        elif isinstance(part, Mixed):
            part.b0a = Middle(axis=2)


def _flatten(block: nn.Module) -> None:
    assert isinstance(block, Mixed)
    block.b3a = Pool((1, 3, 3), (1, 1, 1))
    for unit in (block.b1b, block.b2b):
        conv = unit.conv3d
        unit.conv3d = nn.Conv3d(conv.in_channels, conv.out_channels, (1, 3, 3), bias=False)
        nn.init.kaiming_normal_(unit.conv3d.weight, nonlinearity="relu")
