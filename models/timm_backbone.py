"""Inception-v3 or any other convolutional network of timm, for one frame or, inflated, for many."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn

from .backbone import Backbone, load_subset
from .stages import Part, Stage

# Flow enters a pretrained stem as a colour. Its x and y must stay apart, or direction is lost.
FLOW_AS_COLOUR = ((1.0, 0.0), (0.0, 1.0), (0.5, -0.5))
# People rarely move near the limit, so plain scaling would give the stem almost no contrast.
FLOW_STD_OF_LIMIT = 0.1


class TimmBackbone(Backbone):
    """The window is cut into `segments` that each go through the 2D network, and maps are averaged.

    A segment's `span` frames enter stacked as channels, so the stem is a 3D convolution.
    """

    def __init__(
        self, name: str, strides: Sequence[int], *, span: int, step: int, flow_limit: float | None
    ) -> None:
        network = _tapped_network(name, strides)
        if flow_limit is None:
            mean, std = ([255 * v for v in network.pretrained_cfg[key]] for key in ("mean", "std"))
        else:
            mean, std = [0.0] * 2, [flow_limit * FLOW_STD_OF_LIMIT] * 2
        super().__init__(flow_limit, mean, std)
        self.network, self.span, self.step = network, span, step
        self.channels = sum(network.feature_info.channels())
        self._stem_name, stem = next(
            (f"{path}.weight", layer)
            for path, layer in network.named_modules()
            if isinstance(layer, nn.Conv2d)
        )
        stem.weight = nn.Parameter(self._inflate(stem.weight.detach()))
        stem.in_channels = stem.weight.shape[1]
        if flow_limit is not None or span > 1:  # copies of one kernel would be blind to order
            stem.reset_parameters()

    def watch_change(self, still: float, change: float) -> None:
        """Make the stem see `still` times the frames' mean plus `change` times their trend."""
        stem = self.network.get_parameter(self._stem_name)
        ramp = torch.linspace(-1, 1, self.span) if self.span > 1 else torch.zeros(1)
        stem.data *= (still + change * ramp).repeat_interleave(len(self.mean))[:, None, None]

    def load_pretrained(self, weights: dict[str, Tensor]) -> None:
        # A tapped network flattens its top level: `stages.0.x` becomes `stages_0.x`.
        weights = {name.replace(".", "_", 1): tensor for name, tensor in weights.items()} | weights
        if self._stem_name in weights and weights[self._stem_name].shape[1] == 3:
            weights[self._stem_name] = self._inflate(weights[self._stem_name])
        load_subset(self.network, weights)

    def extract(self, frames: Tensor) -> list[Tensor]:
        batch, length = frames.shape[:2]
        values = self.normalise(frames).flatten(1, 2)  # [B, T·C, H, W]
        depth = len(self.mean)
        starts = range(0, length - self.span + 1, self.step)
        if len(starts) == 1:
            return list(self.network(values))
        segments = [values[:, start * depth : (start + self.span) * depth] for start in starts]
        maps = self.network(torch.cat(segments))
        return [one.unflatten(0, (len(starts), batch)).mean(dim=0) for one in maps]

    def stages(self, length: int) -> list[Stage]:
        segments = (length - self.span) // self.step + 1
        if segments == 1:
            return []
        return [
            Stage(Part(self, self.extract), self.span, 1),
            Stage(Part(self, self._average), segments, self.step),
        ]

    def _average(self, *steps: Tensor) -> list[Tensor]:
        return self.standardise_maps([one.mean(dim=1) for one in steps])

    def _inflate(self, kernel: Tensor) -> Tensor:
        """A kernel whose response to a still scene is the RGB kernel's response to one frame."""
        if self.flow_limit is not None:
            kernel = torch.einsum("ochw,cf->ofhw", kernel.float(), torch.tensor(FLOW_AS_COLOUR))
        return kernel.repeat(1, self.span, 1, 1) / self.span


def _tapped_network(name: str, strides: Sequence[int]) -> Any:
    """The network up to its last layer at each stride, finest first."""
    try:
        with torch.device("meta"):
            network: Any = timm.create_model(name, features_only=True)
    except RuntimeError as error:
        raise ValueError(f"timm cannot build {name!r} as a backbone: {error}") from error
    offered = network.feature_info.reduction()
    if missing := set(strides) - set(offered):
        raise ValueError(f"{name} has no map at stride {min(missing)}, only at {offered}")
    taps = sorted({stride: tap for tap, stride in enumerate(offered) if stride in strides}.values())
    network = timm.create_model(name, features_only=True, out_indices=taps)
    if getattr(network, "output_fmt", "NCHW") != "NCHW":
        raise ValueError(f"{name} gives channels-last maps; choose a convolutional network")
    if isinstance(getattr(network, "blocks", None), nn.Sequential):
        # The EfficientNet family would keep and run the stages beyond the last tap.
        network.blocks = network.blocks[: network.feature_info.get("stage")[-1]]
    return network
