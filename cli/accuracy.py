"""`groupact calibrate` and `groupact verify`."""

import json
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from .. import api
from ..calibration.budget import CHECK_WINDOWS, RANGE_WINDOWS, Budget
from .options import BackendOption, BundleArgument, JsonOption
from .reports import print_precisions
from .tables import command


class Method(str, Enum):
    minmax = "minmax"
    percentile = "percentile"
    entropy = "entropy"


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
    windows: Annotated[int, Option(min=1, help="How many windows set the ranges.")] = RANGE_WINDOWS,
    method: Annotated[
        Method, Option(case_sensitive=False, help="How INT8's ranges are chosen.")
    ] = Method.percentile,
    check_windows: CheckOption = CHECK_WINDOWS,
    agreement: AgreementOption = Budget.agreement,
    drift: DriftOption = Budget.drift,
    accuracy_loss: LossOption = Budget.accuracy_loss,
    as_json: JsonOption = False,
) -> None:
    """Fit FP16 and INT8 graphs to real footage, and measure what they cost in accuracy."""
    budget = Budget(agreement, drift, accuracy_loss)
    report = api.calibrate(
        bundle,
        data,
        windows=windows,
        check_windows=check_windows,
        method=method.value,
        budget=budget,
    )
    next_step = f"{command('evaluate', bundle, 'LONG_VIDEOS', '--events')} finds a threshold"
    _finish(report, as_json, f"Wrote the graphs and verdicts into {bundle}.\nNext: {next_step}.")


def verify(
    bundle: BundleArgument,
    data: FootageArgument,
    backend: BackendOption = "auto",
    check_windows: CheckOption = CHECK_WINDOWS,
    agreement: AgreementOption = Budget.agreement,
    drift: DriftOption = Budget.drift,
    accuracy_loss: LossOption = Budget.accuracy_loss,
    as_json: JsonOption = False,
) -> None:
    """Put a bundle's precisions through the accuracy gate again, on this machine's own engines."""
    budget = Budget(agreement, drift, accuracy_loss)
    report = api.verify(bundle, data, backend=backend, check_windows=check_windows, budget=budget)
    next_step = command("run", "VIDEO", "--bundle", bundle)
    _finish(report, as_json, f"Wrote the verdicts into {bundle}.\nNext: {next_step}.")


def _finish(report: dict[str, Any], as_json: bool, ending: str) -> None:
    if as_json:
        print(json.dumps(report))
    else:
        print_precisions(report)
        print(ending)
    if any(row["outcome"] == "failed" for row in report["precisions"]):
        raise Exit(1)
