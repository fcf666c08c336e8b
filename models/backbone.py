"""What every backbone takes and gives."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .stages import Stage


class Backbone(nn.Module):
    """Frames `[B, T, C, H, W]` to a list of maps `[B, C', H', W']` with `channels` in all.

    Frames come raw, as uint8 RGB or as flow in pixels, so that normalisation is exported too.
    """

    channels: int
    mean: Tensor
    std: Tensor
    standard: Tensor | None  # [2, channels]: gains and offsets

    def __init__(
        self, flow_limit: float | None, mean: Sequence[float], std: Sequence[float]
    ) -> None:
        """`mean` and `std` are in the units of the raw input."""
        super().__init__()
        self.flow_limit = flow_limit
        self.register_buffer("standard", None)
        self.register_buffer("mean", torch.tensor(mean).reshape(-1, 1, 1))
        self.register_buffer("std", torch.tensor(std).reshape(-1, 1, 1))

    def normalise(self, frames: Tensor) -> Tensor:
        values = frames.to(self.mean.dtype)
        if self.flow_limit is not None:
            values = values.clamp(-self.flow_limit, self.flow_limit)
        return (values - self.mean) * self.std.reciprocal()

    def forward(self, frames: Tensor) -> list[Tensor]:
        return self.standardise_maps(self.extract(frames))

    def stages(self, length: int) -> list[Stage]:
        """The same function of `length` frames as a chain, if windows can share any work."""
        return []

    def standardise_maps(self, maps: list[Tensor]) -> list[Tensor]:
        if self.standard is None:
            return maps
        rows = self.standard[..., None, None].split([one.shape[1] for one in maps], dim=1)
        return [one * gain + offset for one, (gain, offset) in zip(maps, rows, strict=True)]

    def extract(self, frames: Tensor) -> list[Tensor]:
        """The network's own maps, before they are standardised."""
        raise NotImplementedError

    def set_statistics(self, mean: Tensor, std: Tensor) -> None:
        """Standardise each channel from now on. A frozen network's come in very different sizes."""
        gain = 1 / (
            std + 0.1 * std.mean() + 1e-6
        )  # a channel that barely moves must not become noise
        self.standard = torch.stack([gain, -mean * gain])

    @property
    def has_statistics(self) -> bool:
        return self.standard is not None and bool(self.standard[1].any())

    def standardise(self, parts: Tensor) -> Tensor:
        """On features that are pooled from `extract`, with channels last."""
        return parts if self.standard is None else parts * self.standard[0] + self.standard[1]

    def load_pretrained(self, weights: dict[str, Tensor]) -> None:
        """Start from a classification network's weights, under their usual names."""
        raise NotImplementedError

    def load_pretrained_head(self, weights: dict[str, Tensor], embed: nn.Linear) -> None:
        """Where the head's first layer is one of the pretrained network's, start it from there."""


def load_subset(module: nn.Module, weights: dict[str, Tensor]) -> None:
    """Load all that `module` needs, and ignore the layers beyond its last."""
    for name, tensor in module.state_dict().items():
        if name.endswith("num_batches_tracked"):
            continue
        if name not in weights:
            raise ValueError(f"it has no {name}")
        if weights[name].shape != tensor.shape:
            raise ValueError(f"{name} is {list(weights[name].shape)}, not {list(tensor.shape)}")
    module.load_state_dict(weights, strict=False)
