"""One branch of the model: a backbone and its head."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .backbone import Backbone
from .head import Head
from .i3d import I3D
from .i3d_streaming import FRAMES, StreamingI3D
from .mask_fusion import MaskFusion
from .part_graph import PartGraph
from .timm_backbone import TimmBackbone
from .tracks import NoBackbone, TracksHead
from .xclip import XClip


class Branch(nn.Module):
    def __init__(self, backbone: Backbone, head: Head) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head

    def forward(self, frames: Tensor, boxes: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """See `Backbone` for the frames and `Head.forward` for the rest."""
        return self.head(self.backbone(frames), boxes, mask)


class TracksBranch(Branch):
    def forward(self, motion: Tensor, boxes: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        return self.head([], boxes, mask, motion)


def build_branch(
    *,
    kind: str,
    backbone: str,
    strides: Sequence[int],
    segments: int,
    fusion: str | None,
    standardised: bool,
    window: int,
    size: Sequence[int],
    flow_limit: float,
    parts: int,
    intra: bool,
    visual: bool,
    location: bool,
    embedding: int,
    features: int,
    sides: bool,
    dropout: float,
    gated: bool,
    activities: int,
    actions: int,
) -> Branch:
    """A branch of one `kind` with random weights. Bad settings raise ValueError."""
    limit = flow_limit if kind == "flow" else None
    network: Backbone
    if kind == "group":
        network = MaskFusion(backbone, fusion or "sparse", size, features)
    elif kind == "tracks":
        if parts != 1:
            raise ValueError("a box has no parts; under [tracks.head], set parts = 1")
        network = NoBackbone(embedding)
    elif kind == "video":
        network = XClip(backbone)
    elif kind == "static":
        network = TimmBackbone(backbone, strides, span=1, step=1, flow_limit=None)
    elif window < 2:
        raise ValueError("a window of one frame shows no motion")
    elif backbone == "i3d":
        network = I3D(limit)
    elif backbone == "i3d-stream":
        if window != FRAMES + 1:
            raise ValueError(
                f"i3d-stream needs a window of {FRAMES + 1} frames, not {window}; under [input], "
                f"set before = {FRAMES // 2 + 1} and after = {FRAMES // 2}"
            )
        network = StreamingI3D(limit)
    elif (window - 1) % segments:
        raise ValueError(f"the window's {window - 1} steps do not divide into {segments} segments")
    else:
        step = (window - 1) // segments
        span = step if kind == "flow" else step + 1  # both cover the same stretch of time
        network = TimmBackbone(backbone, strides, span=span, step=step, flow_limit=limit)
    if standardised:
        network.set_statistics(torch.zeros(network.channels), torch.ones(network.channels))
    graph = PartGraph(
        network.channels, embedding, intra=intra, visual=visual, location=location, gated=gated
    )
    head = (TracksHead if kind == "tracks" else Head)(
        graph,
        parts=parts,
        features=features,
        sides=sides,
        activities=activities,
        actions=actions,
        dropout=dropout,
    )
    return (TracksBranch if kind == "tracks" else Branch)(network, head)
