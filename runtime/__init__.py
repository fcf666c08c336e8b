"""Recognition from a bundle. Nothing here needs torch, except the backend of that name."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .base.telemetry import switch_off_telemetry

switch_off_telemetry()

if TYPE_CHECKING:
    from .archive import run_archive
    from .base.errors import GroupactError
    from .pipeline.decision import Actor, Decision, GroupDecision
    from .pipeline.events import Event
    from .recognizer import Recognizer
    from .watch.alarm import Alarm
    from .watch.dataset import write_dataset
    from .watch.store import read_alarms
    from .watch.watcher import Watcher

__all__ = [
    "Actor",
    "Alarm",
    "Decision",
    "Event",
    "GroupDecision",
    "GroupactError",
    "Recognizer",
    "Watcher",
    "read_alarms",
    "run_archive",
    "write_dataset",
]

# Loaded on first use, so that `groupact --help` does not wait for Numba and FFmpeg.
_HOMES = {
    "Actor": "pipeline.decision",
    "Alarm": "watch.alarm",
    "Decision": "pipeline.decision",
    "Event": "pipeline.events",
    "GroupDecision": "pipeline.decision",
    "GroupactError": "base.errors",
    "Recognizer": "recognizer",
    "Watcher": "watch.watcher",
    "read_alarms": "watch.store",
    "run_archive": "archive",
    "write_dataset": "watch.dataset",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
