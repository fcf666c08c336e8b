"""Dear branches run only when the cheap ones are unsure."""

from collections.abc import Sequence
from typing import Any

from ..backends.protocol import Backend, BranchLogits
from ..bundle.settings import ModelSpec
from ..frames.windows import Window
from ..people.actors import Slots
from .fusion import activity_scores


def is_settled(spec: ModelSpec, cheap: BranchLogits) -> bool:
    """Whether the cheap branches' answer stands."""
    assert spec.cascade
    scores = activity_scores(spec, cheap)
    threshold = spec.cascade.thresholds.get(spec.activities[scores.argmax()])
    return threshold is not None and bool(scores.max() >= threshold)


class CascadeScorer:
    """A `Scorer`. The dear branches' inputs, too, are made only when they are asked."""

    def __init__(self, backend: Backend) -> None:
        spec = self._spec = backend.bundle.spec
        assert spec.cascade
        self._cheap = backend.open_scorer([b for b in spec.branches if b not in spec.cascade.dear])
        self._dear = backend.open_scorer(spec.cascade.dear)

    def prepare(self, window: Window) -> tuple[Window, Any]:
        return window, self._cheap.prepare(window)

    def score(self, prepared: tuple[Window, Any], subjects: Sequence[Slots]) -> list[BranchLogits]:
        window, inputs = prepared
        results = self._cheap.score(inputs, subjects)
        if unsure := [n for n, one in enumerate(results) if not is_settled(self._spec, one)]:
            more = self._dear.score(self._dear.prepare(window), [subjects[n] for n in unsure])
            for number, logits in zip(unsure, more, strict=True):
                results[number] |= logits
        return results
