"""The picture of which layers INT8 hurts."""

from collections.abc import Collection, Mapping
from pathlib import Path

from ..train.plots import figure

QUANTISED, KEPT = "#4c8fd6", "#e8833a"


def plot_sensitivity(
    sensitivity: Mapping[str, Mapping[str, float]], kept: Collection[str], path: Path
) -> None:
    layers = [
        (name, node, error) for name, one in sensitivity.items() for node, error in one.items()
    ]
    networks = [name for name, _, _ in layers]
    with figure(path, 11, 4) as drawn:
        axes = drawn.add_subplot(
            title="Output error with one convolution in INT8 (orange: kept in float)",
            ylabel="Relative error",
            yscale="log",
        )
        colours = [KEPT if f"{name}/{node}" in kept else QUANTISED for name, node, _ in layers]
        axes.bar(range(len(layers)), [max(error, 1e-6) for _, _, error in layers], color=colours)
        starts = {name: networks.index(name) - 0.5 for name in networks}
        axes.set_xticks(list(starts.values()), list(starts), rotation=-30, ha="left")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="minor", labelleft=False)
        axes.grid(alpha=0.4)
