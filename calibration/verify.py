"""Earning a bundle's verdicts again on the box that runs it. This needs neither torch nor onnx."""

from pathlib import Path

from ..export.bundle_writer import draft_bundle
from ..runtime.backends.precision import form_of, precisions_of
from ..runtime.backends.selection import open_backend
from ..runtime.base.errors import GroupactError
from ..runtime.bundle.manifest import Verdict
from ..runtime.bundle.reader import Bundle
from ..train.data.key_frames import finder_of
from .footage import footage_for_gate
from .gate import Budget, Gate


def verify(bundle: Bundle, data: Path, backend: str, windows: int, budget: Budget) -> Bundle:
    """Put each precision through the gate on `backend`, and store the verdicts beside others'."""
    spec, variants = bundle.spec, dict(bundle.manifest.variants)
    reference = open_backend(bundle, backend, "fp32")
    name, hardware = reference.name, reference.hardware
    footage = footage_for_gate(data, spec, windows, finder_of(bundle, reference))
    gate = Gate(footage, spec, reference, budget)
    for precision in precisions_of(name):
        if (form := form_of(precision, hardware)) not in variants or form == "fp32":
            continue
        try:
            candidate = open_backend(
                bundle, name if backend == "auto" else backend, precision, quiet=True
            )
            verdict = gate.judge(candidate)
            for helper in spec.auxiliaries:
                if verdict.outcome == "passed" and not gate.auxiliary_agrees(helper, candidate):
                    fault = f"its {helper} disagrees with FP32's"
                    verdict = verdict.model_copy(update={"outcome": "failed", "reason": fault})
        except GroupactError as error:
            verdict = Verdict(backend=name, hardware=hardware, outcome="failed", reason=str(error))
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
