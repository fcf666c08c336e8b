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

__all__ = [
    "Actor",
    "Decision",
    "Event",
    "GroupDecision",
    "GroupactError",
    "Recognizer",
    "run_archive",
]

# Loaded on first use, so that `groupact --help` does not wait for Numba and FFmpeg.
_HOMES = {
    "Actor": "pipeline.decision",
    "Decision": "pipeline.decision",
    "Event": "pipeline.events",
    "GroupDecision": "pipeline.decision",
    "GroupactError": "base.errors",
    "Recognizer": "recognizer",
    "run_archive": "archive",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
