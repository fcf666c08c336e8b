"""The accuracy gate: does an approximation give FP32's answers on footage new to it?"""

import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from statistics import fmean, median
from typing import Any, Literal, NamedTuple

import numpy as np

from ..runtime.backends.auxiliaries import AUXILIARIES, open_auxiliary
from ..runtime.backends.protocol import Backend, BranchLogits, Logits
from ..runtime.base.progress import track
from ..runtime.bundle.inputs import BranchName
from ..runtime.bundle.manifest import Verdict
from ..runtime.bundle.settings import ModelSpec
from ..runtime.pipeline.fusion import activity_scores
from ..train.cascade import as_served
from ..train.data.clips import KeyFrame
from .budget import Budget
from .footage import Example, Footage

LEAST_WINDOWS = 100  # with fewer, no disagreement at all would still allow over 3%
LEAST_OF_OTHER_ACTIVITIES = 5
AUXILIARY_PICTURES = 50
AUXILIARY_AGREEMENT = 0.95
LEAST_PICTURES = 20  # with people, before one may leave the branches' precision
REFERENCE = "reference"
Versions = Mapping[BranchName, Hashable]  # a branch is run once for each version of its graphs


class _Answer(NamedTuple):
    scores: np.ndarray
    seconds: float


class _Pair(NamedTuple):
    found: _Answer
    expected: _Answer
    label: int | None
    split: str

    @property
    def flips(self) -> bool:
        found, expected = self.found.scores, self.expected.scores
        return bool(not np.isfinite(found).all() or found.argmax() != expected.argmax())

    @property
    def drift(self) -> float:
        return float(np.nan_to_num(abs(self.found.scores - self.expected.scores).sum() / 2, nan=1))


class Gate:
    """`reference` is the FP32 backend. Candidates are judged as `spec` serves, cascade and all."""

    def __init__(
        self,
        footage: Footage,
        spec: ModelSpec,
        reference: Backend,
        budget: Budget,
        pictures: int = AUXILIARY_PICTURES,
    ) -> None:
        self.spec, self._footage, self._reference, self._budget = spec, footage, reference, budget
        # A cascade that calibration chose is an approximation. One that was trained is the model.
        is_chosen = reference.bundle.manifest.cascade_verdict is not None
        self.exact = spec.model_copy(update={"cascade": None}) if is_chosen else spec
        self._pictures = footage.spread(pictures)
        self._logits: dict[tuple[KeyFrame, BranchName, Hashable], tuple[Logits, float]] = {}
        self._margins: dict[KeyFrame, float] = {}
        self._auxiliary_answers: dict[str, list[Any]] = {}  # the reference's
        self._auxiliary_seconds: dict[tuple[str, str], float] = {}  # by name and form

    def judge(self, candidate: Backend, versions: Versions | None = None) -> Verdict:
        pairs = list(self._pairs(candidate, self._footage, versions))
        count, labelled = len(pairs), [one for one in pairs if one.label is not None]
        flips, drift = sum(one.flips for one in pairs), sum(one.drift for one in pairs)
        shortfall = _shortfall(np.array([one.expected.scores.argmax() for one in pairs], int))
        # A small sample condemns only what the least number of windows could not have saved.
        most, (found, expected) = max(count, LEAST_WINDOWS), _accuracies(labelled)
        loss = 0 if shortfall else (expected or 0) - (found or 0)
        fault = self._fault(1 - flips / most, drift / most, loss)
        # Clips that were trained on can show a loss, but they flatter the figure itself.
        shown = [one for one in labelled if one.split == "validation"] or labelled
        accuracy, reference_accuracy = _accuracies(shown)
        return Verdict(
            backend=candidate.name,
            hardware=candidate.hardware,
            outcome="failed" if fault else "unproven" if shortfall else "passed",
            reason=fault or shortfall,
            windows=count,
            agreement=1 - flips / max(count, 1),
            drift=drift / max(count, 1),
            accuracy=accuracy,
            reference_accuracy=reference_accuracy,
            accuracy_split=shown[0].split if shown else "",
            accuracy_windows=len(shown),
            milliseconds=self._milliseconds(candidate, [one.found for one in pairs]),
            reference_milliseconds=self._milliseconds(self._reference, [p.expected for p in pairs]),
        )

    def is_promising(self, candidate: Backend, versions: Versions) -> bool:
        """After a first `judge`, a quick look at the closest calls and a few of the rest."""
        if len(self._margins) < LEAST_WINDOWS:
            return True
        ranked = sorted(self._margins, key=self._margins.__getitem__)
        split = len(ranked) // 10
        closest, others = (
            self._footage.only(one) for one in (ranked[:split], ranked[split + 4 :: 8])
        )
        pairs = list(self._pairs(candidate, closest, versions))
        agreement = 1 - sum(one.flips for one in pairs) / len(ranked)
        if self._fault(agreement, 0):
            return False
        usual = fmean(one.drift for one in self._pairs(candidate, others, versions))
        drift = (sum(one.drift for one in pairs) + usual * (len(ranked) - split)) / len(ranked)
        return not self._fault(agreement, drift)

    def judge_auxiliary(self, name: str, candidate: Backend) -> Verdict:
        """Its agreement is 0 where neither finds anybody."""
        if name not in self._auxiliary_answers:
            self._auxiliary_answers[name] = self._run_auxiliary(name, self._reference)
        pairs = zip(
            self._auxiliary_answers[name], self._run_auxiliary(name, candidate), strict=True
        )
        compare, settings = AUXILIARIES[name].agreement, getattr(self.spec, name)
        pictures = [shares for pair in pairs if (shares := compare(*pair, settings))]
        agreement = fmean([one for shares in pictures for one in shares] or [0])
        outcome: Literal["passed", "failed", "unproven"] = "passed"
        reason = ""
        if pictures and agreement < AUXILIARY_AGREEMENT:
            outcome, reason = "failed", f"its {name} disagrees with FP32's"
        elif len(pictures) < LEAST_PICTURES:
            outcome = "unproven"
            reason = f"{len(pictures)} pictures show people, and it takes {LEAST_PICTURES}"
        return Verdict(
            backend=candidate.name,
            hardware=candidate.hardware,
            outcome=outcome,
            reason=reason,
            windows=len(pictures),
            agreement=agreement,
            milliseconds=1000 * self._auxiliary_seconds[name, candidate.form],
            reference_milliseconds=1000 * self._auxiliary_seconds[name, self._reference.form],
        )

    def takes_reference(self, name: str, form: str) -> None:
        """From now on, `form`'s auxiliary network is FP32's own, and is as fast."""
        self._auxiliary_seconds[name, form] = self._auxiliary_seconds[name, self._reference.form]

    def reference_logits(self, footage: Footage) -> list[BranchLogits]:
        versions = dict.fromkeys(self.spec.branches, REFERENCE)
        examples = track(footage, "Scoring in fp32", len(footage))
        return [
            self._run(self._reference, one, versions)[0] for one in examples if one.slots.mask.any()
        ]

    def _run_auxiliary(self, name: str, backend: Backend) -> list[Any]:
        network, answers, seconds = open_auxiliary(backend, name), [], []
        for example in track(
            self._pictures, f"Checking the {backend.form} {name}", len(self._pictures)
        ):
            started = time.perf_counter()
            answers.append(AUXILIARIES[name].apply(network, example.window))
            seconds.append(time.perf_counter() - started)
        self._auxiliary_seconds[name, backend.form] = median(seconds or [0])
        return answers

    def _milliseconds(self, backend: Backend, answers: Sequence[_Answer]) -> float:
        """One decision: the branches that ran, and each auxiliary network once."""
        seconds = [one.seconds for one in answers] or [0]
        total = fmean(seconds) if self.spec.cascade else median(seconds)  # a median hides the dear
        for name in self.spec.auxiliaries:
            if (name, backend.form) not in self._auxiliary_seconds:
                self.judge_auxiliary(name, backend)
            total += self._auxiliary_seconds[name, backend.form]
        return 1000 * total

    def _pairs(
        self, candidate: Backend, footage: Footage, versions: Versions | None
    ) -> Iterator[_Pair]:
        exact = dict.fromkeys(self.spec.branches, REFERENCE)
        versions = versions or dict.fromkeys(
            exact, REFERENCE if candidate is self._reference else object()
        )
        for example in track(footage, f"Checking {candidate.form}", len(footage)):
            if example.slots.mask.any():
                expected = _answer(self.exact, *self._run(self._reference, example, exact))
                self._margins[example.key_frame] = float(np.ptp(np.sort(expected.scores)[-2:]))
                found = _answer(self.spec, *self._run(candidate, example, versions))
                yield _Pair(found, expected, example.label, example.split)

    def _run(
        self, backend: Backend, example: Example, versions: Versions
    ) -> tuple[BranchLogits, dict[BranchName, float]]:
        logits, seconds = {}, {}
        for name, frames in example.inputs.items():
            if (key := (example.key_frame, name, versions[name])) not in self._logits:
                started = time.perf_counter()
                result = backend.run(name, frames, example.slots).logits
                self._logits[key] = result, time.perf_counter() - started
            logits[name], seconds[name] = self._logits[key]
        return logits, seconds

    def _fault(self, agreement: float, drift: float, accuracy_loss: float = 0) -> str:
        budget, slack = self._budget, 1e-9
        if agreement < budget.agreement - slack:
            return f"it agrees with FP32 on under {budget.agreement:.1%} of windows"
        if drift > budget.drift:
            return f"its probabilities drift by over {budget.drift:g}"
        if accuracy_loss > budget.accuracy_loss + slack:
            return f"it loses {accuracy_loss:.1%} of accuracy, over {budget.accuracy_loss:.0%}"
        return ""


def agrees(auxiliary: Verdict) -> bool:
    """Whether it may run with branches that passed, on however few pictures."""
    return auxiliary.agreement >= AUXILIARY_AGREEMENT


def _answer(spec: ModelSpec, logits: BranchLogits, seconds: Mapping[BranchName, float]) -> _Answer:
    with np.errstate(invalid="ignore"):
        ran = as_served(spec, logits)
        return _Answer(activity_scores(spec, ran), sum(seconds[name] for name in ran))


def _accuracies(pairs: Sequence[_Pair]) -> tuple[float | None, float | None]:
    """The candidate's and the reference's."""
    if not pairs:
        return None, None
    return (
        fmean(one.found.scores.argmax() == one.label for one in pairs),
        fmean(one.expected.scores.argmax() == one.label for one in pairs),
    )


def _shortfall(activities: np.ndarray) -> str:
    """Why these windows are too few to prove anything, if they are."""
    if len(activities) < LEAST_WINDOWS:
        return f"{len(activities)} held-out windows show people, and it takes {LEAST_WINDOWS}"
    if len(activities) - np.bincount(activities).max() < LEAST_OF_OTHER_ACTIVITIES:
        return "the held-out windows show only one activity"
    return ""
