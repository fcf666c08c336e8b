"""Dense optical flow. A field says where each pixel of `previous` is found in `current`."""

import numpy as np

from ..base.errors import GroupactError, require
from ..base.threads import core_count
from ..bundle.settings import FlowSettings
from .solver import solve_tvl1

__all__ = ["FlowSettings", "flow_planes", "tvl1"]

DEFAULTS = FlowSettings()


def tvl1(
    previous: np.ndarray, current: np.ndarray, settings: FlowSettings = DEFAULTS
) -> np.ndarray:
    """TV-L1 between two grey uint8 images, on all cores: float32 `[H, W, 2]` (x, y), in pixels."""
    for image in (previous, current):
        if image.dtype != np.uint8 or image.ndim != 2 or image.size == 0:
            raise GroupactError(
                f"tvl1 takes grey uint8 images of shape H×W, not {image.dtype} {image.shape}."
            )
    if previous.shape != current.shape:
        raise GroupactError(
            f"tvl1 takes two images of one size, not {previous.shape} and {current.shape}."
        )
    return np.dstack(tuple(solve_tvl1(previous, current, settings, core_count())))


def flow_planes(previous: np.ndarray, current: np.ndarray, settings: FlowSettings) -> np.ndarray:
    """The field that a flow branch sees, by the recipe's method: float32 `[2, H, W]`."""
    if settings.method == "tvl1":
        return solve_tvl1(previous, current, settings, threads=1)
    cv2 = require("cv2")
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    return solver.calc(previous, current, None).transpose(2, 0, 1)
