from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from groupact.runtime.frames.people import NOBODY
from groupact.runtime.pipeline.fusion import fused_scores, probabilities
from groupact.train.data.clips import Clip, KeyFrame
from groupact.train.experiments import Outcome, with_fusion
from groupact.train.fusion import learn_fusion
from groupact.train.recipe import load_recipe

EDGE = load_recipe("edge")
SPEC = EDGE.spec(("a", "b"), (), trained=True)


def answers(count, seed=0):
    """Flow is good and three times too sure. The others guess, and are as sure."""
    random = np.random.default_rng(seed)
    truth = random.integers(2, size=count)
    logits = {
        name: 6 * (random.normal(size=(count, 2)) + skill * np.eye(2)[truth])
        for name, skill in (("static", 0), ("rgb", 0.3), ("flow", 2))
    }
    key_frames = (KeyFrame(0, NOBODY),)
    return (
        [Clip(Path(), "ab"[one], "validation", "", "", key_frames) for one in truth],
        logits,
        truth,
    )


def test_fusing_is_no_worse_than_the_best_branch_and_scores_are_probabilities():
    learned = learn_fusion(SPEC, EDGE, *answers(300)[:2])
    _, logits, truth = answers(5000, seed=1)
    best = (logits["flow"].argmax(-1) == truth).mean()
    assert (fused_scores(SPEC, logits).argmax(-1) == truth).mean() < best - 0.1
    scores = fused_scores(learned, logits)
    right = scores.argmax(-1) == truth
    assert right.mean() > best - 0.01
    assert scores.max(-1).mean() == pytest.approx(right.mean(), abs=0.03)


def test_a_few_clips_change_nothing_and_given_weights_stay():
    assert learn_fusion(SPEC, EDGE, *answers(9)[:2]) == SPEC
    fixed = load_recipe("edge", flow={"fusion_weight": 1})
    learned = learn_fusion(SPEC, fixed, *answers(300)[:2])
    assert learned.fusion == SPEC.fusion
    assert learned.temperature > 1


def held_out(count):
    clips, logits, truth = answers(count)
    clips = [replace(clip, origin=str(number)) for number, clip in enumerate(clips)]
    scores = {name: [probabilities(values)] for name, values in logits.items()}
    return Outcome(clips, truth, scores, [{clip: n % 2 for n, clip in enumerate(clips)}])


def test_a_folds_fusion_never_sees_its_own_labels():
    outcome = held_out(60)
    other = {"a": "b", "b": "a"}
    clips = [
        c if n % 2 else replace(c, activity=other[c.activity]) for n, c in enumerate(outcome.clips)
    ]
    swapped = replace(outcome, clips=clips, folds=[{c: n % 2 for n, c in enumerate(clips)}])
    first, second = (with_fusion(one, SPEC, EDGE).scores["fused"][0] for one in (outcome, swapped))
    np.testing.assert_array_equal(first[::2], second[::2])
    assert abs(first[1::2] - second[1::2]).max() > 0.1


def test_reliability_by_hand():
    scores = np.array([[0.9, 0.1], [0.08, 0.92], [0.88, 0.12], [0.6, 0.4]])
    outcome = replace(held_out(4), truth=np.array([0, 1, 1, 0]), scores={"fused": [scores]})
    mean, right = outcome.reliability(0.85, 0.95)
    assert (mean, right.value) == pytest.approx((0.9, 2 / 3))
    assert outcome.reliability(0.95, 1) is None
