"""Late fusion: the weighted mean of the branches' probabilities."""

from collections.abc import Mapping

import numpy as np

from ..backends.protocol import BranchLogits
from ..bundle.settings import BranchName, ModelSpec


def probabilities(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits.astype(np.float64) - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def fuse(
    logits: Mapping[BranchName, np.ndarray], weights: Mapping[BranchName, float]
) -> np.ndarray:
    """Classes are on the last axis."""
    stacked = np.stack([probabilities(values) for values in logits.values()])
    return np.average(stacked, axis=0, weights=[weights[branch] for branch in logits])


def fused_scores(spec: ModelSpec, logits: Mapping[BranchName, np.ndarray]) -> np.ndarray:
    """The activities' probabilities, by the model's weights and temperature."""
    fused = fuse(logits, spec.fusion)
    if spec.temperature == 1:
        return fused
    return probabilities(np.log(np.maximum(fused, 1e-300)) / spec.temperature)


def activity_scores(spec: ModelSpec, logits: BranchLogits) -> np.ndarray:
    """What a record gives, from the branches that ran."""
    return fused_scores(spec, {branch: one.activity for branch, one in logits.items()})
