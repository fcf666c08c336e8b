"""Calibrating a bundle, and judging it again on another machine."""

from pathlib import Path
from typing import Any

from ..calibration import verify as verification
from ..calibration.budget import CHECK_WINDOWS, DEFAULT_BUDGET, RANGE_WINDOWS, Budget
from ..calibration.report import report_of
from ..runtime.base.errors import GroupactError
from ..runtime.bundle.reader import Bundle


def calibrate(
    bundle: str | Path,
    data: str | Path,
    *,
    windows: int = RANGE_WINDOWS,
    check_windows: int = CHECK_WINDOWS,
    method: str = "percentile",
    budget: Budget = DEFAULT_BUDGET,
) -> dict[str, Any]:
    """Add FP16 and INT8 graphs to `bundle`, fitted to a part of `data` and judged on the rest."""
    from ..calibration.calibrate import calibrate as fit  # `verify` must work without onnx
    from ..calibration.ranges import METHODS

    if not (chosen := next((one for one in METHODS if one == method), None)):
        raise GroupactError(f"{method}: no such method. Choose from {', '.join(METHODS)}.")
    opened = Bundle(bundle)
    return report_of(
        fit(opened, Path(data), windows, check_windows=check_windows, method=chosen, budget=budget)
    )


def verify(
    bundle: str | Path,
    data: str | Path,
    *,
    backend: str = "auto",
    check_windows: int = CHECK_WINDOWS,
    budget: Budget = DEFAULT_BUDGET,
) -> dict[str, Any]:
    """Put each precision through the gate on this machine's `backend`, and store the verdicts."""
    opened = Bundle(bundle)
    return report_of(verification.verify(opened, Path(data), backend, check_windows, budget))
