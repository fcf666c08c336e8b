"""The gate's defaults. `--help` shows them, so this file imports nothing heavy."""

from dataclasses import dataclass

RANGE_WINDOWS, CHECK_WINDOWS = 64, 200


@dataclass(frozen=True)
class Budget:
    """What an approximation may cost, against FP32."""

    agreement: float = 0.98  # the least share of windows with FP32's activity
    drift: float = 0.02  # the most probability that may move between classes, on average
    accuracy_loss: float = 0.01


DEFAULT_BUDGET = Budget()
