"""Timing a bundle. This needs only what the runtime needs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..runtime.base.files import refuse_overlap
from ..runtime.profiler.compare import Load, compare
from ..runtime.profiler.perfetto import check_trace_path, write_trace
from ..runtime.profiler.trtexec import read_times
from .description import model_folder


def profile(
    bundle: str | Path,
    source: str | Path | None = None,
    *,
    boxes: str | Path | None = None,
    backend: str | Sequence[str] = "auto",
    precision: str | Sequence[str] = "auto",
    hop: int | None = None,
    decisions: int = Load.decisions,
    trace: str | Path | None = None,
    trtexec: Sequence[str | Path] = (),
) -> dict[str, Any]:
    """Each stage's times, on `source` or a test pattern. Name several backends to compare them."""
    refuse_overlap((bundle, source, boxes, *trtexec), (trace,))
    if trace:
        check_trace_path(Path(trace))
    engines = [read_times(Path(path)) for path in trtexec]
    video, given = None if source is None else str(source), Path(boxes) if boxes else None
    load = Load(model_folder(bundle), video, given, hop, decisions)
    profiles = list(compare(load, _names(backend), _names(precision)))
    if trace:
        write_trace(profiles, Path(trace))
    return {"runs": [one.figures for one in profiles], "trtexec": engines}


def _names(given: str | Sequence[str]) -> list[str]:
    listed = given if isinstance(given, str) else ",".join(given)
    return [name.strip() for name in listed.split(",")]
