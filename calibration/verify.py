"""Earning a bundle's verdicts again on the machine that runs it. It needs no torch or onnx."""

import logging
from pathlib import Path

from ..export.bundle_writer import draft_bundle
from ..runtime.backends.protocol import Backend
from ..runtime.backends.selection import open_backend, open_checked
from ..runtime.backends.table import kind_of
from ..runtime.base.errors import GroupactError
from ..runtime.bundle.manifest import Verdict
from ..runtime.bundle.reader import Bundle
from ..train.data.key_frames import finder_of
from .budget import Budget
from .footage import footage_for_gate
from .gate import Gate, agrees

log = logging.getLogger(__name__)


def verify(bundle: Bundle, data: Path, backend: str, windows: int, budget: Budget) -> Bundle:
    """Put each precision through the gate on `backend`, and store the verdicts beside others'."""
    spec, variants = bundle.spec, dict(bundle.manifest.variants)
    reference = open_backend(bundle, backend, "fp32")
    kind = kind_of(reference)
    footage = footage_for_gate(data, spec, windows, finder_of(bundle, reference))
    gate = Gate(footage, spec, reference, budget)
    for precision, form in kind.forms.items():
        if form not in variants or form == "fp32":
            continue
        try:
            verdict, auxiliaries = _judge(gate, open_checked(kind, bundle, precision))
        except GroupactError as error:  # lack of memory, say, is no verdict for other machines
            log.warning("%s was not judged, as it does not run here: %s", precision, error)
            continue
        if verdict.outcome == "unproven":
            raise GroupactError(
                f"{data}: is too little to judge on: {verdict.reason}. Add footage."
            )
        variant = variants[form]
        alone = {
            name: _joined(variant.auxiliary_verdicts.get(name, ()), one)
            for name, one in auxiliaries.items()
            if name not in variant.kept
        }
        changes = {"verdicts": _joined(variant.verdicts, verdict), "auxiliary_verdicts": alone}
        variants[form] = variant.model_copy(update=changes)
    with draft_bundle(bundle.folder) as draft:
        draft.inherit(bundle)
        draft.describe(variants=variants)
    return Bundle(bundle.folder)


def _judge(gate: Gate, candidate: Backend) -> tuple[Verdict, dict[str, Verdict]]:
    """The verdict on the whole, and on each auxiliary network."""
    alone = {n: gate.judge_auxiliary(n, candidate) for n in candidate.bundle.spec.auxiliaries}
    verdict = gate.judge(candidate)
    for name, one in alone.items():
        if verdict.outcome == "passed" and not agrees(one):
            fault = f"its {name} disagrees with FP32's"
            verdict = verdict.model_copy(update={"outcome": "failed", "reason": fault})
    return verdict, alone


def _joined(verdicts: tuple[Verdict, ...], new: Verdict) -> tuple[Verdict, ...]:
    return (*(v for v in verdicts if (v.backend, v.hardware) != (new.backend, new.hardware)), new)
