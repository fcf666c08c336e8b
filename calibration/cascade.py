"""Choosing when the cheap branches' answer may stand without the dear ones."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..runtime.backends.protocol import BranchLogits
from ..runtime.bundle.inputs import BranchName
from ..runtime.bundle.settings import CascadeSettings, ModelSpec
from ..runtime.pipeline.fusion import activity_scores
from .budget import Budget

DEAR: tuple[BranchName, ...] = ("video",)  # a transformer: most of the time, and no gain from INT8
DRIFT_SHARE = 0.5  # of the budget; a lower precision needs the rest
LEAST_WINDOWS = 5  # behind one activity's threshold
STRICTER = (1, 2, 4, 8, 16, 32)  # how many times nearer to 1 the thresholds are, try by try


def dear_branches(spec: ModelSpec) -> tuple[BranchName, ...]:
    return tuple(name for name in spec.branches if name in DEAR)


def choose_cascade(
    spec: ModelSpec, windows: Sequence[BranchLogits], budget: Budget
) -> CascadeSettings | None:
    """For each activity, the lowest score from which the dear branches changed no answer."""
    dear, thresholds = dear_branches(spec), {}
    full = np.array([activity_scores(spec, one) for one in windows])
    cheap = np.array(
        [activity_scores(spec, {b: one[b] for b in one if b not in dear}) for one in windows]
    )
    for index, activity in enumerate(spec.activities if windows else ()):
        rows = np.flatnonzero(cheap.argmax(axis=1) == index)
        rows = rows[np.argsort(-cheap[rows, index])]
        counts = np.arange(len(rows)) + 1
        flips = np.cumsum(full[rows].argmax(axis=1) != index)
        drift = np.cumsum(abs(full[rows] - cheap[rows]).sum(axis=1) / 2) / counts
        fits = (flips == 0) & (drift <= DRIFT_SHARE * budget.drift) & (counts >= LEAST_WINDOWS)
        if fits.any():
            thresholds[activity] = min(float(cheap[rows[fits][-1], index]), 1)
    return CascadeSettings(dear=dear, thresholds=thresholds) if thresholds else None


def ever_stricter(cascade: CascadeSettings) -> Iterator[CascadeSettings]:
    """`cascade` first. Thresholds from clips that a model was trained on come out too low."""
    for factor in STRICTER:
        thresholds = {name: 1 - (1 - one) / factor for name, one in cascade.thresholds.items()}
        yield cascade.model_copy(update={"thresholds": thresholds}) if factor > 1 else cascade
