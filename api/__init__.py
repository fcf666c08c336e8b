"""Each command's work as one call. A function's libraries are loaded when it is first named."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .. import runtime  # noqa: F401  (it switches the libraries' telemetry off before they load)

if TYPE_CHECKING:
    from ..calibration.budget import Budget
    from ..runtime.watch.dataset import write_dataset
    from ..runtime.watch.store import read_alarms
    from ..runtime.watch.watcher import Watcher
    from .alarms import evaluate_events
    from .demonstration import demo
    from .deployment import export
    from .description import info
    from .engines import build, trtexec_commands
    from .evaluation import evaluate, explain
    from .experiments import ablate, crossvalidate
    from .inspection import inspect
    from .precisions import calibrate, verify
    from .profiling import profile
    from .training import train

_MODULES = {
    "Budget": "..calibration.budget",
    "Watcher": "..runtime.watch.watcher",
    "ablate": ".experiments",
    "build": ".engines",
    "calibrate": ".precisions",
    "crossvalidate": ".experiments",
    "demo": ".demonstration",
    "evaluate": ".evaluation",
    "evaluate_events": ".alarms",
    "explain": ".evaluation",
    "export": ".deployment",
    "info": ".description",
    "inspect": ".inspection",
    "profile": ".profiling",
    "read_alarms": "..runtime.watch.store",
    "train": ".training",
    "trtexec_commands": ".engines",
    "verify": ".precisions",
    "write_dataset": "..runtime.watch.dataset",
}
__all__ = [
    "Budget", "Watcher", "ablate", "build", "calibrate", "crossvalidate", "demo", "evaluate",
    "evaluate_events", "explain", "export", "info", "inspect", "profile", "read_alarms", "train",
    "trtexec_commands", "verify", "write_dataset",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
