"""A stored bundle gives the scores that it gave in the release that wrote it, from pixels on.

A bundle's probe starts after resizing and flow, so it would not show a change in those.
"""

import numpy as np
import pytest

from groupact.runtime import Recognizer
from groupact.train.synthetic import Episode
from support import FIXTURES

SCORES = {
    "format1": {8: [0.2031, 0.1756, 0.4679, 0.1534], 16: [0.3384, 0.0167, 0.4691, 0.1758]},
    "format2/stream": {9: [0.2255, 0.1496, 0.4581, 0.1668], 18: [0.2857, 0.0088, 0.5215, 0.1841]},
    "format2/still": {0: [0.9961, 0.0039]},
    "format3": {0: [0.0083, 0.1587, 0.0121, 0.8209], 8: [0.0006, 0.0746, 0.0023, 0.9225]},
}


@pytest.mark.parametrize("name", SCORES)
def test_a_stored_bundle_gives_its_old_scores(name):
    recognizer = Recognizer(FIXTURES / name / "bundle", backend="cpu", precision="fp32")
    episode, decisions = Episode.random("scatter", np.random.default_rng(5)), []
    for frame in range(1 if "still" in name else 24):
        boxes = episode.boxes(frame)
        boxes[:, 2:] += boxes[:, :2]
        given = [[100, 50, 540, 340]] if "still" in name else boxes
        decisions += recognizer.push(np.array(episode.draw(frame)), frame / 25, given)
    found = {one.frame: [*one.scores.values()] for one in decisions + recognizer.flush()}
    for frame, scores in SCORES[name].items():
        assert found[frame] == pytest.approx(scores, abs=2e-3)
