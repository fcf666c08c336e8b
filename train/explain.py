"""One key frame's scores, and what a branch's graphs attend to, as in the paper's Figure 5."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes

from ..runtime.base.errors import GroupactError
from ..runtime.bundle.inputs import BranchName
from .checkpoint import Model
from .data.clips import Clip
from .evaluate import Eager, scores_by_column
from .plots import draw_people, figure
from .predictions import FUSED
from .samples import actors_of


def draw_explanation(model: Model, name: BranchName, clip: Clip, path: Path) -> dict[str, float]:
    """Draws the clip's first key frame, and returns its fused scores."""
    if not clip.key_frames:
        raise GroupactError(f"{clip.place}: nobody was found at that time. Choose another.")
    spec, scorer = model.spec, Eager(model, torch.device("cpu")).open_scorer()
    ((key_frame, window),) = clip.windows_of(spec.input, clip.key_frames[:1])
    actors, outputs = actors_of(clip, key_frame, window, spec.input), []
    with model.branches[name].head.graphs.register_forward_hook(lambda *c: outputs.append(c[-1])):
        scores = scores_by_column(spec, scorer.score(scorer.prepare(window), [actors.slots])[0])
    graphs, used, people = outputs[0], int(actors.slots.mask.sum()), len(actors.people)
    boxes = actors.slots.boxes[:used] * np.tile(window.key.size, 2)
    names = [
        str(n + 1) if n < people else "S" if n == people else f"T{n - people}" for n in range(used)
    ]
    tables = {"Visual graph": graphs.visual, "Location graph": graphs.location}
    between = {
        t: one[0, :, :used, :used].mean(dim=0) for t, one in tables.items() if one is not None
    }
    answer = f"{spec.activities[scores[FUSED].argmax()]} ({scores[FUSED].max():.2f})"
    with figure(path, 10.6 + 3.6 * len(between), 4.4) as drawn:
        grid = drawn.add_gridspec(1, 2 + len(between), width_ratios=[2, 1, *[1] * len(between)])
        scene = drawn.add_subplot(grid[0], title=f"{answer}, at frame {key_frame.key}")
        draw_people(scene, window.key.pixels, boxes, names)
        # How much each part is listened to: by the other actors, or else by its owner's parts.
        if graphs.visual is not None:
            _shade(
                scene, graphs.visual[0, :, :used, :used].sum(dim=1).T, boxes[: people or 1], name
            )
        elif graphs.intra is not None:
            _shade(scene, graphs.intra[0].sum(dim=1), boxes[: people or 1], name)
        _draw_scores(drawn.add_subplot(grid[1]), scores, spec.activities)
        for column, (title, table) in enumerate(between.items(), 2):
            axes = drawn.add_subplot(
                grid[column], title=f"{title}, {name}", xlabel="From", ylabel="To"
            )
            drawn.colorbar(
                axes.imshow(table.numpy(), vmin=0, vmax=1), location="bottom", shrink=0.8
            )
            for ticks in (axes.set_xticks, axes.set_yticks):
                ticks(np.arange(used), names, size=7)
    return dict(zip(spec.activities, scores[FUSED].tolist(), strict=True))


def _shade(scene: Axes, weights: torch.Tensor, boxes: np.ndarray, branch: str) -> None:
    """`weights` is `[N, P]`, where 1 is an even share. On this fixed scale, even looks even."""
    side = round(weights.shape[1] ** 0.5)
    style: dict[str, Any] = {"cmap": "coolwarm", "alpha": 0.5, "vmin": 0, "vmax": 2}
    for parts, (x1, y1, x2, y2) in zip(weights, boxes, strict=False):
        shaded = scene.imshow(parts.reshape(side, side).numpy(), extent=(x1, x2, y2, y1), **style)
    label = f"Weight of each part in the {branch} branch (1 is an even share)"
    scene.figure.colorbar(
        shaded, ax=scene, location="bottom", shrink=0.5, extend="max", label=label
    )


def _draw_scores(axes: Axes, scores: dict[str, np.ndarray], activities: tuple[str, ...]) -> None:
    rows = np.arange(len(activities))
    axes.barh(rows, scores[FUSED], color="#c5d9f1", label=FUSED)
    for column, marker in zip([c for c in scores if c != FUSED], "os^Dv<", strict=False):
        axes.plot(scores[column], rows, marker, label=column, clip_on=False)
    axes.set(title="Scores", xlim=(0, 1))
    axes.set_yticks(rows, activities)
    axes.invert_yaxis()
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=3)
