"""An estimate, not a measurement, of one decision on GPUs, from operations and bytes in FP16.

python benchmarks/estimate.py BUNDLE [--hop FRAMES]

Each convolution or matrix product takes as long as its arithmetic or its memory traffic, whichever
is longer. The rest is taken to be fused into them, and the detector is left out.
"""

import math
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import typer

from groupact.cli.tables import print_table
from groupact.export.graphs import attribute, shapes_in
from groupact.runtime.backends.streaming import StageChain
from groupact.runtime.bundle.reader import Bundle
from groupact.runtime.bundle.settings import BranchName
from groupact.runtime.flow.solver import plan_levels
from groupact.runtime.frames.windows import default_hop

# Dense FP16 operations and bytes a second, at the peak.
GPUS = {
    "Orin Nano Super": (17e12, 102e9),
    "AGX Orin 64GB": (42e12, 205e9),
    "RTX 4060": (60e12, 272e9),
}
EFFICIENCY = 0.35  # an assumption
FLOW_PLANES = 14  # float32, read or written by each warp


def layer_costs(graph: bytes) -> list[tuple[int, int]]:
    model = onnx.load_from_string(graph)
    shapes = shapes_in(model) | {one.name: list(one.dims) for one in model.graph.initializer}
    costs = []
    for node in model.graph.node:
        if node.op_type in ("Conv", "MatMul", "Gemm"):
            first, second, result = (shapes[name] for name in (*node.input[:2], node.output[0]))
            inner = first[-1 - attribute(node, "transA", 0)]
            depth = math.prod(second[1:]) if node.op_type == "Conv" else inner
            costs.append(
                (2 * depth * math.prod(result), 2 * sum(map(math.prod, (first, second, result))))
            )
    return costs


def runs_a_decision(bundle: Bundle, branch: BranchName, hop: int) -> Counter[str]:
    networks, runs = bundle.manifest.networks(branch), Counter[str]()

    def run(level: int, _inputs: object, slot: list[int]) -> None:
        runs[networks[level]] += 1
        slot[:] = [0]

    chain = StageChain[int](bundle.manifest.stages_of(branch), run, lambda _: [])
    for start in (0, hop):
        runs.clear()
        frames = range(start, start + bundle.spec.input.shape(branch)[0])
        chain.advance(tuple(frames), frames, [])
    return runs + Counter(networks[-1:])


def main(folder: Path, hop: int | None = None) -> None:
    bundle = Bundle(folder)
    settings = bundle.spec.input
    hop = hop or default_hop(settings, bundle.manifest.stride)
    costs = [
        cost
        for branch in bundle.spec.branches
        for network, runs in runs_a_decision(bundle, branch, hop).items()
        for cost in layer_costs(bundle.graph("fp32", network)) * runs
    ]
    if "flow" in bundle.spec.branches:
        levels = plan_levels(settings.height, settings.width, settings.flow)
        field = 4 * FLOW_PLANES * sum(one.warps * one.height * one.width for one in levels)
        costs.append((0, field * min(hop, settings.window - 1)))
    operations, traffic = np.sum(costs, axis=0)
    print(f"Hop {hop}: {operations / 2e9:.0f} GMAC and {traffic / 1e9:.2f} GB a decision")
    floors = {
        name: 1000 * (np.array(costs) / peaks).max(axis=1).sum() for name, peaks in GPUS.items()
    }
    rows = ((name, f"{ms:.1f}", f"{ms / EFFICIENCY:.0f}") for name, ms in floors.items())
    print_table(("Estimate", "Floor, ms", f"At {EFFICIENCY:.0%} of the peak, ms"), rows)


if __name__ == "__main__":
    typer.run(main)
