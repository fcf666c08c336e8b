"""A branch in the form that is deployed: the same results for less work."""

import copy

from torch import Tensor
from torch.export import export
from torch.fx import GraphModule

from .backbone import Backbone
from .head import Head
from .i3d import I3D
from .i3d_planar import PlanarI3D
from .part_graph import FoldedPartGraph
from .rewrites import fold_batch_norm, merge_siblings


def inference_backbone(backbone: Backbone, frames: Tensor) -> GraphModule:
    """The backbone for one window shaped like `frames`, `[1, T, C, H, W]`."""
    network = PlanarI3D(backbone) if isinstance(backbone, I3D) else copy.deepcopy(backbone)
    traced = export(network.eval(), (frames,)).module(check_guards=False)
    fold_batch_norm(traced)
    merge_siblings(traced)
    return traced


def inference_head(head: Head) -> Head:
    folded = copy.deepcopy(head)
    folded.graphs = FoldedPartGraph(head.graphs)
    return folded.eval()
