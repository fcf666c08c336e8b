import pytest

from groupact.runtime.backends.precision import passed_precisions
from groupact.runtime.backends.table import BACKENDS
from groupact.runtime.bundle.manifest import Verdict
from groupact.runtime.bundle.reader import Bundle
from support import BUNDLE

CPU, ORIN, OTHER = ("onnxruntime", "CPU"), ("tensorrt", "Orin"), ("tensorrt", "RTX 4090")


def verdict(where, share=0.5, outcome="passed"):
    times = {"milliseconds": share, "reference_milliseconds": 1}
    return Verdict(backend=where[0], hardware=where[1], outcome=outcome, **times)


@pytest.mark.parametrize(
    ("where", "verdicts", "expected"),
    [
        (CPU, {}, ""),
        (CPU, {"uint8": [verdict(CPU)], "fp16": [verdict(CPU)]}, "int8"),
        (CPU, {"uint8": [verdict(CPU, 0.95)]}, ""),
        (CPU, {"uint8": [verdict(CPU, outcome="unproven")]}, ""),
        (ORIN, {}, ""),
        (ORIN, {"fp16": [verdict(CPU, 3)], "int8": [verdict(CPU)]}, "fp16"),
        (ORIN, {"fp16": [verdict(CPU)], "int8": [verdict(OTHER, 0.1)]}, "fp16"),
        (ORIN, {"fp16": [verdict(ORIN)], "int8": [verdict(ORIN, 0.3)]}, "int8 fp16"),
        (ORIN, {"fp16": [verdict(ORIN)], "int8": [verdict(ORIN, 0.7)]}, "fp16 int8"),
        (ORIN, {"fp16": [verdict(CPU), verdict(ORIN, outcome="failed")]}, ""),
        (ORIN, {"fp16": [verdict(CPU), verdict(OTHER, outcome="failed")]}, ""),
        (ORIN, {"fp16": [verdict(CPU, outcome="failed"), verdict(ORIN)]}, "fp16"),
    ],
)
def test_auto_takes_the_fastest_that_passed(where, verdicts, expected):
    manifest = Bundle(BUNDLE).manifest
    variants = {
        form: variant.model_copy(update={"verdicts": verdicts.get(form, ())})
        for form, variant in manifest.variants.items()
    }
    forms = next(k.forms for k in BACKENDS if (k.name, k.on_gpu) == (where[0], where != CPU))
    found = passed_precisions(manifest.model_copy(update={"variants": variants}), forms, *where)
    assert found == [*expected.split(), "fp32"]
