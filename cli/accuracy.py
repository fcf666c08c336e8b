"""`groupact calibrate` and `groupact verify`."""

import json
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from .options import BackendOption, BundleArgument, JsonOption

if TYPE_CHECKING:
    from ..runtime.bundle.reader import Bundle


class Method(str, Enum):
    minmax = "minmax"
    percentile = "percentile"
    entropy = "entropy"


CHECK_WINDOWS, AGREEMENT, DRIFT, ACCURACY_LOSS = 200, 0.98, 0.02, 0.01
FootageArgument = Annotated[Path, Argument(help="Labelled clips, a video, or a folder of videos.")]
CheckOption = Annotated[int, Option(min=1, help="How many other windows judge each precision.")]
AgreementOption = Annotated[
    float, Option(min=0, max=1, help="The least share of windows with FP32's activity.")
]
DriftOption = Annotated[
    float, Option(min=0, max=1, help="The most probability that may move, on average.")
]
LossOption = Annotated[float, Option(min=0, max=1, help="The most accuracy that may be lost.")]


def calibrate(
    bundle: BundleArgument,
    data: FootageArgument,
    windows: Annotated[int, Option(min=1, help="How many windows set the ranges.")] = 64,
    method: Annotated[
        Method, Option(case_sensitive=False, help="How INT8's ranges are chosen.")
    ] = Method.percentile,
    check_windows: CheckOption = CHECK_WINDOWS,
    agreement: AgreementOption = AGREEMENT,
    drift: DriftOption = DRIFT,
    accuracy_loss: LossOption = ACCURACY_LOSS,
    as_json: JsonOption = False,
) -> None:
    """Fit FP16 and INT8 graphs to real footage, and measure what they cost in accuracy."""
    from ..calibration.calibrate import calibrate as fit
    from ..calibration.gate import Budget
    from ..runtime.bundle.reader import Bundle

    budget = Budget(agreement, drift, accuracy_loss)
    opened = Bundle(bundle)
    _report(
        fit(opened, data, windows, check_windows=check_windows, method=method.value, budget=budget),
        as_json,
    )


def verify(
    bundle: BundleArgument,
    data: FootageArgument,
    backend: BackendOption = "auto",
    check_windows: CheckOption = CHECK_WINDOWS,
    agreement: AgreementOption = AGREEMENT,
    drift: DriftOption = DRIFT,
    accuracy_loss: LossOption = ACCURACY_LOSS,
    as_json: JsonOption = False,
) -> None:
    """Put a bundle's precisions through the accuracy gate again, on this box's own engines."""
    from ..calibration.gate import Budget
    from ..calibration.verify import verify as judge
    from ..runtime.bundle.reader import Bundle

    budget = Budget(agreement, drift, accuracy_loss)
    _report(judge(Bundle(bundle), data, backend, check_windows, budget), as_json)


def _report(bundle: "Bundle", as_json: bool) -> None:
    from ..calibration.report import report_of
    from .tables import percent, print_table

    rows = report_of(bundle)
    if as_json:
        print(json.dumps({"precisions": rows}))
    else:
        print_table(
            ("Graphs", "On", "MB", "Kept", "Agree", "Drift", "Accuracy", "ms", "Verdict"),
            (
                (
                    row["form"],
                    row["hardware"] if row["backend"] == "onnxruntime" else row["backend"],
                    f"{row['bytes'] / 1e6:.1f}",
                    len(row["kept"]),
                    percent(row["agreement"]),
                    f"{row['drift']:.4f}",
                    percent(row["accuracy"]),
                    f"{row['milliseconds']:.1f}",
                    row["outcome"],
                )
                for row in rows
            ),
        )
        print("uint8 is INT8 for the CPU, and int8 is INT8 for TensorRT.")
        for row in rows:
            if row["reason"]:
                print(f"{row['form']} is not used unless it is named: {row['reason'].rstrip('.')}.")
    if any(row["outcome"] == "failed" for row in rows):
        raise Exit(1)
