"""The accuracy gate: does a precision give FP32's answers on footage that it was not fitted to?"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..runtime.backends.protocol import Backend
from ..runtime.fusion import fuse
from ..runtime.inputs import HostInputs
from ..runtime.manifest import Verdict
from ..runtime.people.detector import find_people, overlaps
from ..runtime.progress import track
from ..runtime.settings import BranchName, ModelSpec
from .footage import Example, Footage

LEAST_WINDOWS = 100  # with fewer, no disagreement at all would still allow over 3%
LEAST_OF_OTHER_ACTIVITIES = 5
HELPER_PICTURES = 50
SAME_PERSON = 0.7  # IoU
HELPER_AGREEMENT = 0.95


@dataclass(frozen=True)
class Budget:
    agreement: float = 0.98  # the least share of windows with FP32's activity
    drift: float = 0.02  # the most probability that may move between classes, on average
    accuracy_loss: float = 0.01


class _Answer(NamedTuple):
    scores: np.ndarray
    seconds: float


@dataclass
class Gate:
    """`reference` is the FP32 backend. Its answers are computed once for all candidates."""

    footage: Footage
    spec: ModelSpec
    reference: Backend
    budget: Budget
    _known: list[_Answer] = field(default_factory=list)

    def judge(self, candidate: Backend, hasty: bool = False) -> Verdict:
        """With `hasty`, it stops as soon as the rest of the footage could not save the verdict."""
        found: list[_Answer] = []
        labels, flips, drift = [], 0, 0.0
        task = f"Checking {candidate.form}"
        for example, inputs in track(self._staged(), task, len(self.footage)):
            if len(found) == len(self._known):
                self._known.append(self._answer(self.reference, inputs, example))
            expected = self._known[len(found)].scores
            found.append(answer := self._answer(candidate, inputs, example))
            labels.append(example.label)
            is_sound = bool(np.isfinite(answer.scores).all())
            flips += int(not is_sound or answer.scores.argmax() != expected.argmax())
            drift += float(abs(answer.scores - expected).sum() / 2) if is_sound else 1
            most = max(len(self.footage), LEAST_WINDOWS)
            if hasty and self._fault(1 - flips / most, drift / most):
                break
        return self._verdict(candidate, found, labels, flips, drift)

    def helper_agrees(self, name: str, candidate: Backend) -> bool:
        agreements = {"detector": self._people_matched, "segmenter": self._masks_shared}[name](
            candidate
        )
        return bool(agreements) and float(np.mean(agreements)) >= HELPER_AGREEMENT

    def _people_matched(self, candidate: Backend) -> list[float]:
        """For each person that either detector is sure of, whether the other finds them."""
        settings = self.spec.detector
        detectors = self.reference.open_detector(), candidate.open_detector()
        assert settings
        matched: list[float] = []
        for example in self._pictures():
            found = [find_people(one, example.window.key, settings) for one in detectors]
            for one, other in (found, found[::-1]):
                sure = one.boxes[one.scores >= settings.start_score]
                matched += (
                    overlaps(sure, other.boxes).max(axis=1, initial=0) >= SAME_PERSON
                ).tolist()
        return matched

    def _masks_shared(self, candidate: Backend) -> list[float]:
        """For each group, the IoU of the two masks."""
        segmenters, shares = (self.reference.open_segmenter(), candidate.open_segmenter()), []
        for window, _, _ in self._pictures():
            assert window.group
            first, second = (one(window.key, window.group.box) > 127 for one in segmenters)
            shares += (
                [(first & second).sum() / either] if (either := (first | second).sum()) else []
            )
        return shares

    def _pictures(self) -> Iterator[Example]:
        return islice(self.footage, 0, None, len(self.footage) // HELPER_PICTURES + 1)

    def _staged(self) -> Iterator[tuple[Example, dict[BranchName, np.ndarray]]]:
        inputs = HostInputs(self.spec.input, self.spec.branches)
        return ((one, inputs.stage(one.window)) for one in self.footage if one.slots.mask.any())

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
            return (
                f"it agrees with FP32 on {agreement:.1%} of windows, under {budget.agreement:.0%}"
            )
        if drift > budget.drift:
            return f"its probabilities drift by {drift:.3f}, over {budget.drift:g}"
        if accuracy_loss > budget.accuracy_loss + slack:
            return f"it loses {accuracy_loss:.1%} of accuracy, over {budget.accuracy_loss:.0%}"
        return ""

    def _verdict(
        self,
        candidate: Backend,
        found: list[_Answer],
        labels: list[int | None],
        flips: int,
        drift: float,
    ) -> Verdict:
        count, runs = len(found), (found, self._known[: len(found)])
        chosen = [np.array([one.scores.argmax() for one in run], int) for run in runs]
        labelled = np.array([label is not None for label in labels], bool)
        accuracy, reference_accuracy = (
            float((one == labels)[labelled].mean()) if labelled.any() else None for one in chosen
        )
        milliseconds = [1000 * float(np.median([one.seconds for one in run] or 0)) for run in runs]
        agreement, drift = 1 - flips / max(count, 1), drift / max(count, 1)
        fault = self._fault(agreement, drift, (reference_accuracy or 0) - (accuracy or 0))
        doubt = _doubt(chosen[1])
        # A small sample condemns only what the least number of windows could not have saved.
        most = max(count, LEAST_WINDOWS)
        is_lost = bool(self._fault(1 - flips / most, drift * count / most) if doubt else fault)
        return Verdict(
            backend=candidate.name,
            hardware=candidate.hardware,
            outcome="failed" if is_lost else "unproven" if doubt else "passed",
            reason=fault if is_lost else doubt,
            windows=count,
            agreement=agreement,
            drift=drift,
            accuracy=accuracy,
            reference_accuracy=reference_accuracy,
            milliseconds=milliseconds[0],
            reference_milliseconds=milliseconds[1],
        )


def _doubt(activities: np.ndarray) -> str:
    if len(activities) < LEAST_WINDOWS:
        return f"{len(activities)} held-out windows show people, and it takes {LEAST_WINDOWS}"
    if len(activities) - np.bincount(activities).max() < LEAST_OF_OTHER_ACTIVITIES:
        return "the held-out windows show only one activity"
    return ""
