"""The accuracy gate: does a precision give FP32's answers on footage that it was not fitted to?"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from ..runtime.backends.auxiliaries import AUXILIARIES, open_auxiliary
from ..runtime.backends.host.inputs import HostInputs
from ..runtime.backends.protocol import Backend
from ..runtime.base.progress import track
from ..runtime.bundle.manifest import Verdict
from ..runtime.bundle.settings import BranchName, ModelSpec
from ..runtime.pipeline.fusion import fuse
from ..train.data.clips import KeyFrame
from .footage import Example, Footage

LEAST_WINDOWS = 100  # with fewer, no disagreement at all would still allow over 3%
LEAST_OF_OTHER_ACTIVITIES = 5
AUXILIARY_PICTURES = 50
AUXILIARY_AGREEMENT = 0.95


@dataclass(frozen=True)
class Budget:
    agreement: float = 0.98  # the least share of windows with FP32's activity
    drift: float = 0.02  # the most probability that may move between classes, on average
    accuracy_loss: float = 0.01


class _Answer(NamedTuple):
    scores: np.ndarray
    seconds: float


class _Pair(NamedTuple):
    found: _Answer
    expected: _Answer
    label: int | None

    @property
    def flips(self) -> bool:
        found, expected = self.found.scores, self.expected.scores
        return bool(not np.isfinite(found).all() or found.argmax() != expected.argmax())

    @property
    def drift(self) -> float:
        return float(np.nan_to_num(abs(self.found.scores - self.expected.scores).sum() / 2, nan=1))


@dataclass
class Gate:
    """`reference` is the FP32 backend. Its answers are computed once for all candidates."""

    footage: Footage
    spec: ModelSpec
    reference: Backend
    budget: Budget
    _known: dict[KeyFrame, _Answer] = field(default_factory=dict)

    def judge(self, candidate: Backend) -> Verdict:
        pairs = list(self._pairs(candidate, self.footage))
        count, labelled = len(pairs), [one for one in pairs if one.label is not None]
        flips, drift = sum(one.flips for one in pairs), sum(one.drift for one in pairs)
        sides = attrgetter("found"), attrgetter("expected")
        accuracy, reference_accuracy = (
            fmean(side(one).scores.argmax() == one.label for one in labelled) if labelled else None
            for side in sides
        )
        milliseconds = [
            1000 * median([side(one).seconds for one in pairs] or [0]) for side in sides
        ]
        doubt = _doubt(np.array([one.expected.scores.argmax() for one in pairs], int))
        # A small sample condemns only what the least number of windows could not have saved.
        most = max(count, LEAST_WINDOWS)
        loss = 0 if doubt else (reference_accuracy or 0) - (accuracy or 0)
        fault = self._fault(1 - flips / most, drift / most, loss)
        return Verdict(
            backend=candidate.name,
            hardware=candidate.hardware,
            outcome="failed" if fault else "unproven" if doubt else "passed",
            reason=fault or doubt,
            windows=count,
            agreement=1 - flips / max(count, 1),
            drift=drift / max(count, 1),
            accuracy=accuracy,
            reference_accuracy=reference_accuracy,
            milliseconds=milliseconds[0],
            reference_milliseconds=milliseconds[1],
        )

    def is_promising(self, candidate: Backend) -> bool:
        """After a first `judge`, a quick look at the closest calls and a few of the rest."""
        if len(self._known) < LEAST_WINDOWS:
            return True
        ranked = sorted(self._known, key=lambda one: np.ptp(np.sort(self._known[one].scores)[-2:]))
        split = len(ranked) // 10
        closest, others = ranked[:split], ranked[split + 4 :: 8]
        pairs = list(self._pairs(candidate, self.footage.only(set(closest))))
        agreement = 1 - sum(one.flips for one in pairs) / len(ranked)
        if self._fault(agreement, 0):
            return False
        usual = fmean(one.drift for one in self._pairs(candidate, self.footage.only(set(others))))
        drift = (sum(one.drift for one in pairs) + usual * (len(ranked) - split)) / len(ranked)
        return not self._fault(agreement, drift)

    def auxiliary_agrees(self, name: str, candidate: Backend) -> bool:
        row, agreements = AUXILIARIES[name], []
        networks = open_auxiliary(self.reference, name), open_auxiliary(candidate, name)
        for example in self._pictures():
            first, second = (row.apply(one, example.window) for one in networks)
            agreements += row.agreement(first, second, getattr(self.spec, name))
        return bool(agreements) and float(np.mean(agreements)) >= AUXILIARY_AGREEMENT

    def _pictures(self) -> Iterator[Example]:
        return islice(self.footage, 0, None, len(self.footage) // AUXILIARY_PICTURES + 1)

    def _pairs(self, candidate: Backend, footage: Footage) -> Iterator[_Pair]:
        staging = HostInputs(self.spec.input, self.spec.branches)
        for example in track(footage, f"Checking {candidate.form}", len(footage)):
            if example.slots.mask.any():
                inputs = staging.prepare(example.window)
                if example.key_frame not in self._known:
                    self._known[example.key_frame] = self._answer(self.reference, inputs, example)
                found = self._answer(candidate, inputs, example)
                yield _Pair(found, self._known[example.key_frame], example.label)

    def _answer(
        self, backend: Backend, inputs: dict[BranchName, np.ndarray], example: Example
    ) -> _Answer:
        started = time.perf_counter()
        logits = {
            name: backend.run(name, one, example.slots).logits.activity
            for name, one in inputs.items()
        }
        seconds = time.perf_counter() - started
        with np.errstate(invalid="ignore"):
            return _Answer(fuse(logits, self.spec.fusion), seconds)

    def _fault(self, agreement: float, drift: float, accuracy_loss: float = 0) -> str:
        budget, slack = self.budget, 1e-9
        if agreement < budget.agreement - slack:
            return f"it agrees with FP32 on under {budget.agreement:.1%} of windows"
        if drift > budget.drift:
            return f"its probabilities drift by over {budget.drift:g}"
        if accuracy_loss > budget.accuracy_loss + slack:
            return f"it loses {accuracy_loss:.1%} of accuracy, over {budget.accuracy_loss:.0%}"
        return ""


def _doubt(activities: np.ndarray) -> str:
    if len(activities) < LEAST_WINDOWS:
        return f"{len(activities)} held-out windows show people, and it takes {LEAST_WINDOWS}"
    if len(activities) - np.bincount(activities).max() < LEAST_OF_OTHER_ACTIVITIES:
        return "the held-out windows show only one activity"
    return ""
