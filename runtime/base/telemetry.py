"""Libraries that report to their makers are told not to, before any of them is imported."""

import os

SWITCHES = {
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def switch_off_telemetry() -> None:
    """Child processes inherit it. A variable that the user has set stands."""
    for variable, value in SWITCHES.items():
        os.environ.setdefault(variable, value)
