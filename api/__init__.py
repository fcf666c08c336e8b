"""Each command's work as one call. A function's libraries are loaded when it is first named."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..calibration.budget import Budget
    from .alarms import evaluate_events
    from .demonstration import demo
    from .deployment import export
    from .description import info
    from .evaluation import evaluate, explain
    from .experiments import ablate, crossvalidate
    from .inspection import inspect
    from .precisions import calibrate, verify
    from .training import train

_MODULES = {
    "Budget": "..calibration.budget",
    "ablate": ".experiments",
    "calibrate": ".precisions",
    "crossvalidate": ".experiments",
    "demo": ".demonstration",
    "evaluate": ".evaluation",
    "evaluate_events": ".alarms",
    "explain": ".evaluation",
    "export": ".deployment",
    "info": ".description",
    "inspect": ".inspection",
    "train": ".training",
    "verify": ".precisions",
}
__all__ = [
    "Budget", "ablate", "calibrate", "crossvalidate", "demo", "evaluate", "evaluate_events",
    "explain", "export", "info", "inspect", "train", "verify",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
