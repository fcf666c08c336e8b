"""Charts of a run, of its mistakes and of its alarms."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from ..runtime.base.errors import GroupactError
from ..runtime.base.files import refuse_other_kind, whole_file
from ..runtime.base.fonts import font_for

# How a file of each kind begins.
KINDS = {".png": rb"\x89PNG", ".jpg": rb"\xff\xd8", ".pdf": rb"%PDF", ".svg": rb"<\?xml|<svg"}


def check_name(path: Path) -> None:
    if path.suffix.lower() not in KINDS:
        raise GroupactError(f"{path}: give the picture a name ending in {', '.join(KINDS)}.")
    refuse_other_kind(path, KINDS[path.suffix.lower()])


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    check_name(path)
    with (
        matplotlib.rc_context({"text.parse_math": False}),  # labels are text
        whole_file(path) as draft,
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")  # `font_for` has said so, with the remedy
        yield (drawn := Figure((width, height), dpi=120, layout="constrained"))
        for text in drawn.findobj(Text):
            text.set_fontfamily([*text.get_fontfamily(), *_families_for(text.get_text())])
        drawn.savefig(draft)


def _families_for(text: str) -> list[str]:
    """For the letters that Matplotlib's own font lacks."""
    own = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    if not (file := font_for("".join(c for c in text if not own.get_char_index(ord(c))))):
        return []
    if all(entry.fname != str(file) for entry in font_manager.fontManager.ttflist):
        font_manager.fontManager.addfont(file)
    return [font_manager.FontProperties(fname=file).get_name()]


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
    """A column beyond the labels counts the clips that got no answer."""
    counts = np.array(confusion)
    answers = [*labels, "(no answer)"][: counts.shape[1]]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = 2.5 + 0.5 * len(labels)
    with figure(path, side, side) as drawn:
        axes = drawn.add_subplot(xlabel="Answer", ylabel="Truth")
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(range(len(answers)), answers, rotation=45, ha="right")
        axes.set_yticks(range(len(labels)), labels)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(count or ""), ha="center", va="center", color=colour)


def plot_alarms(report: Mapping[str, Any], path: Path) -> None:
    """From `evaluate_events`: a row of three charts for each activity."""
    activities = report["activities"]
    with figure(path, 12, 2.9 * len(activities)) as drawn:
        grid = drawn.subplots(len(activities), 3, sharex=True)
        for (name, one), (found, false, delay) in zip(activities.items(), grid, strict=True):
            rows = one["thresholds"]
            keys = ("threshold", "found", "false_alarms_per_hour", "median_delay")
            x, *curves = np.array([[row[key] for key in keys] for row in rows], float).T
            titles = (f"found, of {one['incidents']}", "false alarms an hour", "median delay, s")
            low, high = np.array([row["interval"] or (None, None) for row in rows], float).T
            false.fill_between(x, low, high, alpha=0.2, label="95% interval")
            wanted = report["wanted_false_alarms_per_hour"]
            false.axhline(wanted, color="#e8833a", ls="--", label="wanted")
            false.legend()
            found.set_ylim(0, max(one["incidents"], 1) * 1.08)
            found.yaxis.set_major_locator(MaxNLocator(integer=True))
            for axes, title, curve in zip((found, false, delay), titles, curves, strict=True):
                axes.plot(x, curve, ".-", clip_on=False)
                axes.set(title=f"{name}: {title}", xlabel="Threshold", ylim=(0, None))
                axes.grid(alpha=0.3)
                if one["threshold"]:
                    axes.axvline(one["threshold"], color="#e8833a")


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
