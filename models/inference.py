"""A branch in the form that is deployed: the same results for less work."""

import copy
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.export import export
from torch.fx import GraphModule

from .backbone import Backbone
from .head import Head
from .i3d import I3D
from .i3d_batched import BatchedStage
from .i3d_planar import PlanarI3D
from .part_graph import FoldedPartGraph
from .rewrites import fold_batch_norm, merge_siblings
from .stages import Stage

MOST_AT_ONCE = 4  # steps: a hop of 8 frames, and as many as Winograd keeps accurate


class TracedStage(NamedTuple):
    module: GraphModule
    span: int
    spacing: int
    inputs: tuple[Tensor, ...]  # an example
    maps: int


def inference_stages(
    backbone: Backbone, frames: Tensor, streaming: bool = True
) -> list[TracedStage]:
    """The backbone for windows shaped like `frames`, `[1, T, C, H, W]`: in stages, or as one."""
    if not frames.shape[1]:  # a branch that sees no picture
        return []
    network = (PlanarI3D(backbone) if isinstance(backbone, I3D) else copy.deepcopy(backbone)).eval()
    length = frames.shape[1]
    stages = (network.stages(length) if streaming else []) or [Stage(network, length, 1)]
    steps, chain = [frames[:, 0]], []
    for module, span, spacing in stages:
        inputs = tuple(torch.stack([step] * span, dim=1) for step in steps)
        program = export(module, inputs)
        shapes = [node.meta["val"].shape for node in program.graph.output_node().all_input_nodes]
        steps = [torch.zeros(shape, device=frames.device) for shape in shapes]
        traced = program.module(check_guards=False)
        fold_batch_norm(traced)
        merge_siblings(traced)
        chain.append(TracedStage(traced, span, spacing, inputs, len(steps)))
    return chain


def batched_stages(
    backbone: Backbone, chain: Sequence[TracedStage]
) -> Iterator[tuple[nn.Module, tuple[Tensor, ...], int]]:
    """For each stage but the last, if it pays: a module, example steps, and how many it gives."""
    if not isinstance(backbone, I3D) or len(chain) < 2:
        return
    network = PlanarI3D(backbone).eval()
    for level, stage in enumerate(chain[:-1]):
        later = chain[level + 1 :]
        count = min(MOST_AT_ONCE, 1 + sum(one.span - 1 for one in later))  # no more are read
        length = stage.span + (count - 1) * later[0].spacing // stage.spacing
        steps = tuple(stage.inputs[0][:, 0].clone() for _ in range(length))
        yield BatchedStage(network, level, count).eval(), steps, count


def inference_head(head: Head) -> Head:
    folded = copy.deepcopy(head)
    folded.graphs = FoldedPartGraph(head.graphs)
    return folded.eval()
