"""What a model said of each clip, as a table and as a sheet of its worst mistakes."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..runtime.base.files import whole_file
from ..runtime.base.tables import csv_bytes, for_excel
from ..runtime.bundle.settings import ModelSpec
from .data.clips import Clip
from .data.usable import has_frames
from .metrics import NO_ANSWER
from .sheets import TILES, contact_sheet

FUSED = "fused"
HEADER = ("file", "truth", "answer", "right", "people", "start", "end", "source", "split")
HEADER_START = rb"\W*file\W+truth\W+answer"


class Prediction(NamedTuple):
    clip: Clip
    truth: int
    scores: dict[str, np.ndarray]  # each branch's and the fused mean; none if nothing was seen
    people: float  # in a key frame, on average
    actions: dict[str, list[bool]]  # whether each labelled action was right

    def answer(self, column: str = FUSED) -> int:
        return int(self.scores[column].argmax()) if self.scores else NO_ANSWER


def write_predictions(predictions: Sequence[Prediction], spec: ModelSpec, path: Path) -> None:
    columns = [FUSED, *spec.branches]
    rows: list[list[object]] = [
        [*HEADER, *(f"{column}.{name}" for column in columns for name in spec.activities)]
    ]
    for one in predictions:
        clip, answer = one.clip, spec.activities[one.answer()] if one.scores else ""
        span = [time if 0 < time < math.inf else "" for time in clip.span]
        scores = [round(float(p), 4) for column in columns for p in one.scores.get(column, ())]
        row = [str(clip.source), spec.activities[one.truth], answer, int(one.answer() == one.truth)]
        row += [round(one.people, 1), *span, clip.origin, clip.split, *scores]
        rows.append(row + [""] * (len(rows[0]) - len(row)))
    with whole_file(path) as draft:
        draft.write_bytes(for_excel(csv_bytes(rows)))


def draw_mistakes(predictions: Sequence[Prediction], spec: ModelSpec, path: Path) -> bool:
    """Those with the lowest score for the true activity come first. False if there is none."""
    wrong = [one for one in predictions if one.answer() != one.truth and has_frames(one.clip)]
    wrong.sort(key=lambda one: one.scores[FUSED][one.truth] if one.scores else 1)
    tiles = []
    for one in wrong[:TILES]:
        said = "got no answer"
        if one.scores:
            said = f"called {spec.activities[one.answer()]} ({one.scores[FUSED].max():.2f})"
        tiles.append((one.clip, f"{spec.activities[one.truth]}, {said}"))
    if tiles:
        contact_sheet(tiles, path)
    return bool(tiles)
