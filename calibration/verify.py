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
from .gate import Gate

log = logging.getLogger(__name__)


def verify(bundle: Bundle, data: Path, backend: str, windows: int, budget: Budget) -> Bundle:
    """Put each precision through the gate on `backend`, and store the verdicts beside others'."""
    spec, variants = bundle.spec, dict(bundle.manifest.variants)
    reference = open_backend(bundle, backend, "fp32")
    kind, name, hardware = kind_of(reference), reference.name, reference.hardware
    footage = footage_for_gate(data, spec, windows, finder_of(bundle, reference))
    gate = Gate(footage, spec, reference, budget)
    for precision, form in kind.forms.items():
        if form not in variants or form == "fp32":
            continue
        try:
            verdict = _judge(gate, open_checked(kind, bundle, precision))
        except GroupactError as error:  # lack of memory, say, is no verdict for other machines
            log.warning("%s was not judged, as it does not run here: %s", precision, error)
            continue
        if verdict.outcome == "unproven":
            raise GroupactError(
                f"{data}: is too little to judge on: {verdict.reason}. Add footage."
            )
        others = [v for v in variants[form].verdicts if (v.backend, v.hardware) != (name, hardware)]
        variants[form] = variants[form].model_copy(update={"verdicts": (*others, verdict)})
    with draft_bundle(bundle.folder) as draft:
        draft.inherit(bundle)
        draft.describe(variants=variants)
    return Bundle(bundle.folder)


def _judge(gate: Gate, candidate: Backend) -> Verdict:
    verdict = gate.judge(candidate)
    for name in candidate.bundle.spec.auxiliaries:
        if verdict.outcome == "passed" and not gate.auxiliary_agrees(name, candidate):
            fault = f"its {name} disagrees with FP32's"
            return verdict.model_copy(update={"outcome": "failed", "reason": fault})
    return verdict
