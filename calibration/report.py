"""A bundle's verdicts, side by side."""

from typing import Any

from ..runtime.bundle.reader import Bundle

AUXILIARY_FIELDS = {
    "backend", "hardware", "outcome", "reason", "agreement", "milliseconds",
    "reference_milliseconds",
}  # fmt: skip


def report_of(bundle: Bundle) -> dict[str, Any]:
    cascade, verdict = bundle.spec.cascade, bundle.manifest.cascade_verdict
    return {
        "precisions": _precisions(bundle),
        "auxiliaries": [
            one.model_dump(include=AUXILIARY_FIELDS) | {"network": name, "form": form}
            for form, variant in bundle.manifest.variants.items()
            for name, verdicts in variant.auxiliary_verdicts.items()
            for one in verdicts
        ],
        "cascade": cascade and cascade.model_dump() | {"verdict": verdict and verdict.model_dump()},
    }


def _precisions(bundle: Bundle) -> list[dict[str, Any]]:
    """A row for each form and each backend that judged it, under that backend's row for FP32."""
    rows: dict[tuple[str, str, str], dict[str, Any]] = {}
    variants = bundle.manifest.variants
    sizes = {
        form: sum((bundle.folder / file).stat().st_size for file in variant.graphs.values())
        for form, variant in variants.items()
    }
    for form, variant in variants.items():
        for verdict in variant.verdicts:
            row = verdict.model_dump() | {"form": form, "bytes": sizes[form], "kept": variant.kept}
            exact = {
                "form": "fp32",
                "bytes": sizes["fp32"],
                "kept": (),
                "outcome": "reference",
                "reason": "",
                "agreement": 1.0,
                "drift": 0.0,
                "accuracy": row.pop("reference_accuracy"),
                "milliseconds": row.pop("reference_milliseconds"),
            }
            rows.setdefault((verdict.backend, verdict.hardware, "fp32"), row | exact)
            rows[verdict.backend, verdict.hardware, form] = row
    return sorted(rows.values(), key=lambda row: (row["backend"], row["hardware"]))
