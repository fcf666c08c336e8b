"""Contact sheets: one frame of each of some clips, with its people and a caption."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rich.cells import cell_len, chop_cells

from .data.clips import Clip
from .data.key_frames import ONE_FRAME, frames_in_span
from .plots import draw_people, figure

COLUMNS, TILES = 4, 16
CAPTION_CELLS = 48  # what a tile holds in a fixed-width font; a wide letter takes two


def contact_sheet(tiles: Sequence[tuple[Clip, str]], path: Path) -> None:
    """Each clip at its middle key frame, or its middle, under its caption and its name."""
    rows = -(-len(tiles) // COLUMNS)
    with figure(path, 4 * COLUMNS, 2.9 * rows) as drawn:
        for position, (clip, caption) in enumerate(tiles, 1):
            key_frame = clip.key_frames[len(clip.key_frames) // 2] if clip.key_frames else None
            frames = [key_frame.key] if key_frame else frames_in_span(clip)
            (window,) = clip.windows([frames[len(frames) // 2]], ONE_FRAME)
            name = f"{clip.source.parent.name}/{clip.source.name}"
            name += f" at {window.key.time:.1f} s" if clip.span[0] else ""
            axes = drawn.add_subplot(rows, COLUMNS, position)
            axes.set_title(f"{shortened(caption)}\n{shortened(name)}", size=9, family="monospace")
            boxes = key_frame.people.boxes if key_frame and not clip.group else clip.group or ()
            actions = key_frame.actions if key_frame else ()
            draw_people(axes, window.key.pixels, np.reshape(boxes, (-1, 4)), actions)


def shortened(text: str) -> str:
    """Its two ends, which tell long names apart."""
    text = text.encode(errors="replace").decode()  # a file's name may be no valid text
    if cell_len(text) <= CAPTION_CELLS:
        return text
    half = (CAPTION_CELLS - 1) // 2
    return f"{chop_cells(text, half)[0]}…{chop_cells(text[::-1], half)[0][::-1]}"
