"""Which precisions a backend may use without being asked."""

from collections.abc import Mapping

from ..bundle.manifest import Form, Manifest, Verdict
from ..bundle.settings import Precision

CPU = "CPU"
WORTH_IT = 0.9  # of FP32's time


def form_of(precision: Precision, hardware: str) -> Form:
    return "uint8" if (precision, hardware) == ("int8", CPU) else precision


def verdict_for(
    manifest: Manifest, form: Form, backend: str, hardware: str, auxiliary: str = ""
) -> Verdict | None:
    """The one that this backend earned, or else the worst that any other did."""
    if not (variant := manifest.variants.get(form)):
        return None
    verdicts = variant.auxiliary_verdicts.get(auxiliary, ()) if auxiliary else variant.verdicts
    own = [one for one in verdicts if (one.backend, one.hardware) == (backend, hardware)]
    return min(own or verdicts, key=lambda one: one.outcome == "passed", default=None)


def passed_precisions(
    manifest: Manifest,
    forms: Mapping[Precision, Form],
    backend: str,
    hardware: str,
    auxiliary: str = "",
) -> list[Precision]:
    """For the whole model, or for one `auxiliary` network: the fastest first, down to FP32.

    One that was not timed here is taken only where it is known to pay: FP16 on a GPU, and INT8 on
    a CPU. On a GPU, what INT8 leaves in FP32 can make it the slowest.
    """
    known_to_pay = "int8" if hardware == CPU else "fp16"
    shares: dict[Precision, float] = {}
    for precision, form in forms.items():
        verdict = verdict_for(manifest, form, backend, hardware, auxiliary)
        if not verdict or verdict.outcome != "passed" or (precision, hardware) == ("fp16", CPU):
            continue  # a CPU computes FP16 in FP32
        if (verdict.backend, verdict.hardware) == (backend, hardware):
            shares[precision] = verdict.milliseconds / verdict.reference_milliseconds
        elif precision == known_to_pay:
            shares[precision] = 0
    return [*sorted((p for p in shares if shares[p] < WORTH_IT), key=shares.__getitem__), "fp32"]
