"""Fusion weights and a temperature, learned on clips that the branches did not train on."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import minimize

from ..runtime.bundle.settings import BranchName, ModelSpec
from ..runtime.pipeline.fusion import fused_scores
from .data.clips import Clip, class_of
from .recipe import Recipe

FEWEST_CLIPS = 10
# How far a logarithm is expected to move. A few clips, all right, must not make a model certain.
WEIGHT_SPREAD, TEMPERATURE_SPREAD = 1.5, 0.5


def learn_fusion(
    spec: ModelSpec, recipe: Recipe, clips: Sequence[Clip], logits: Mapping[BranchName, np.ndarray]
) -> ModelSpec:
    """`spec` with the most probable values, given its own and a row of logits for each key frame.

    Weights stay as they are if the recipe gives any.
    """
    if len(clips) < FEWEST_CLIPS:
        return spec
    counts = np.array([len(clip.key_frames or ()) for clip in clips])
    truth = np.repeat([class_of(c.activity, spec.activities, c.place) for c in clips], counts)
    shares = np.repeat(1 / counts, counts)  # a clip's key frames are one piece of evidence
    is_fixed = any(recipe.branch(name).fusion_weight for name in spec.branches)
    free = [] if is_fixed or len(spec.branches) == 1 else list(spec.branches)

    def moved(steps: np.ndarray) -> ModelSpec:
        factors = np.exp(steps * [TEMPERATURE_SPREAD, *[WEIGHT_SPREAD] * len(free)]).tolist()
        weights = {name: spec.fusion[name] * f for name, f in zip(free, factors[1:], strict=True)}
        changes = {"temperature": spec.temperature * factors[0], "fusion": spec.fusion | weights}
        return spec.model_copy(update=changes)

    def cost(steps: np.ndarray) -> float:
        right = fused_scores(moved(steps), logits)[np.arange(len(truth)), truth]
        return float(steps @ steps / 2 - shares @ np.log(right + 1e-12))

    return moved(minimize(cost, np.zeros(1 + len(free)), bounds=[(-6, 6)] * (1 + len(free))).x)
