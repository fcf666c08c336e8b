"""Pictures of a run, of its mistakes, and of what its graphs attend to."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from ..runtime.base.errors import GroupactError
from ..runtime.base.files import whole_file

SUFFIXES = (".png", ".jpg", ".pdf", ".svg")


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    if path.suffix.lower() not in SUFFIXES:
        raise GroupactError(f"{path}: give the picture a name ending in {', '.join(SUFFIXES)}.")
    with (
        matplotlib.rc_context({"text.parse_math": False}),
        whole_file(path) as draft,
    ):  # labels are text
        yield (drawn := Figure((width, height), dpi=120, layout="constrained"))
        drawn.savefig(draft)


def plot_curves(history: Mapping[str, Sequence[tuple[float, float | None]]], path: Path) -> None:
    curves = {name: np.array(epochs, float) for name, epochs in history.items()}
    titles = ["Training loss", "Validation accuracy"][
        : 1 + any(np.isfinite(c[:, 1]).any() for c in curves.values())
    ]
    with figure(path, 5 * len(titles), 3.6) as drawn:
        for column, title in enumerate(titles):
            axes = drawn.add_subplot(1, len(titles), column + 1, title=title, xlabel="Epoch")
            for name, curve in curves.items():
                axes.plot(np.arange(len(curve)) + 1, curve[:, column], ".-", label=name)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.grid(alpha=0.3)
            axes.legend()


def plot_confusion(confusion: Sequence[Sequence[int]], labels: Sequence[str], path: Path) -> None:
    counts = np.array(confusion)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = 2.5 + 0.5 * len(labels)
    with figure(path, side, side) as drawn:
        axes = drawn.add_subplot(xlabel="Answer", ylabel="Truth")
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right")
        axes.set_yticks(range(len(labels)), labels)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(count or ""), ha="center", va="center", color=colour)


def draw_people(
    axes: Axes, pixels: np.ndarray, boxes: np.ndarray, names: Sequence[str | None]
) -> None:
    step = max(1, pixels.shape[1] // 640)
    axes.imshow(pixels[::step, ::step], extent=(0, pixels.shape[1], pixels.shape[0], 0))
    axes.autoscale(False)
    axes.set_axis_off()
    for position, (x1, y1, x2, y2) in enumerate(boxes):
        axes.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, color="#ffb02e", lw=1))
        if names and names[position]:
            label = {"facecolor": "#ffb02e", "pad": 1, "lw": 0}
            axes.text(x1, y1, str(names[position]), size=7, va="top", bbox=label, clip_on=True)
