"""What a branch's graphs attend to in one key frame, as in the paper's Figure 5."""

from pathlib import Path

import numpy as np
import torch

from ..models.roi_align import roi_align
from ..runtime.backends.host.inputs import HostInputs
from ..runtime.base.errors import GroupactError
from ..runtime.bundle.settings import BranchName
from .checkpoint import Model
from .data.clips import Clip
from .plots import draw_people, figure
from .samples import actors_of


@torch.no_grad()
def explain(model: Model, name: BranchName, clip: Clip, path: Path) -> None:
    """Draws the clip's first key frame."""
    if not clip.key_frames:
        raise GroupactError(f"{clip.place}: nobody was found at that time. Choose another.")
    spec, branch, key_frame = model.spec, model.branches[name].eval(), clip.key_frames[0]
    (window,) = clip.windows([key_frame.key], spec.input)
    actors, side = actors_of(clip, key_frame, window, spec.input), spec.head.parts
    count = len(actors.people)
    frames = torch.from_numpy(HostInputs(spec.input, [name]).prepare(window)[name])[None]
    boxes, mask = torch.from_numpy(actors.slots.boxes[None, :count]), torch.ones(1, count)
    parts = roi_align(branch.backbone(frames), boxes, side)
    graphs = branch.head.graphs(parts, boxes, mask)
    activity = spec.activities[int(branch.head.classify(parts, boxes, mask)[0].argmax())]
    tables = {"Visual graph": graphs.visual, "Location graph": graphs.location}
    between = {title: table[0].mean(dim=0) for title, table in tables.items() if table is not None}
    with figure(path, 7 + 3.6 * len(between), 4.4) as drawn:
        grid = drawn.add_gridspec(1, 1 + len(between), width_ratios=[2, *[1] * len(between)])
        scene = drawn.add_subplot(
            grid[0], title=f"{activity}, by the {name} branch, at frame {key_frame.key}"
        )
        draw_people(
            scene, window.key.pixels, actors.people.boxes, [str(n + 1) for n in range(count)]
        )
        # How much each part is listened to: by the other actors, or else by its owner's parts.
        heard = graphs.visual[0].mean(dim=1).T if graphs.visual is not None else None
        heard = graphs.intra[0].mean(dim=1) if heard is None and graphs.intra is not None else heard
        if heard is not None:
            shades: dict = {
                "cmap": "inferno",
                "alpha": 0.5,
                "vmin": float(heard.min()),
                "vmax": float(heard.max()),
            }
            for weights, (x1, y1, x2, y2) in zip(heard, actors.people.boxes, strict=True):
                shaded = scene.imshow(
                    weights.reshape(side, side), extent=(x1, x2, y2, y1), **shades
                )
            drawn.colorbar(
                shaded, ax=scene, location="bottom", shrink=0.5, label="Weight of each part"
            )
        for column, (title, table) in enumerate(between.items(), 1):
            axes = drawn.add_subplot(
                grid[column], title=title, xlabel="From actor", ylabel="To actor"
            )
            drawn.colorbar(axes.imshow(table, cmap="viridis"), location="bottom", shrink=0.8)
            for ticks in (axes.set_xticks, axes.set_yticks):
                ticks(np.arange(count), [str(n + 1) for n in range(count)], size=7)
