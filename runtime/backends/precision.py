"""Which precisions a backend may use without being asked."""

from ..bundle.manifest import Form, Manifest, Verdict
from ..bundle.settings import Precision

CPU = "CPU"
WORTH_IT = 0.9  # of FP32's time


def precisions_of(backend: str) -> tuple[Precision, ...]:
    """In the order of their speed on a GPU."""
    return ("fp16", "fp32") if backend == "torch" else ("int8", "fp16", "fp32")


def form_of(precision: Precision, hardware: str) -> Form:
    return "uint8" if (precision, hardware) == ("int8", CPU) else precision


def verdict_for(manifest: Manifest, form: Form, backend: str, hardware: str) -> Verdict | None:
    """The one that this backend earned, or else the worst that any other did."""
    verdicts = manifest.variants[form].verdicts if form in manifest.variants else ()
    own = [one for one in verdicts if (one.backend, one.hardware) == (backend, hardware)]
    return min(own or verdicts, key=lambda one: one.outcome == "passed", default=None)


def passed_precisions(manifest: Manifest, backend: str, hardware: str) -> list[Precision]:
    """The fastest first, down to FP32."""
    shares: dict[Precision, float] = {}
    for precision in precisions_of(backend)[:-1]:
        verdict = verdict_for(manifest, form_of(precision, hardware), backend, hardware)
        if not verdict or verdict.outcome != "passed" or (precision, hardware) == ("fp16", CPU):
            continue  # a CPU computes FP16 in FP32
        is_timed = (verdict.backend, verdict.hardware) == (backend, hardware)
        shares[precision] = verdict.milliseconds / verdict.reference_milliseconds if is_timed else 0
    return [*sorted((p for p in shares if shares[p] < WORTH_IT), key=shares.__getitem__), "fp32"]
