"""Profiles as a trace in the JSON form that Perfetto and Chrome open."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..base.files import refuse_other_kind, whole_file
from .measure import Profile


def check_trace_path(path: Path) -> None:
    refuse_other_kind(path, rb'\{"traceEvents"')


def write_trace(profiles: Sequence[Profile], path: Path) -> None:
    """Each profile is a process, and each thread or GPU stream a track in it."""
    events: list[dict[str, Any]] = []
    for process, (figures, timeline) in enumerate(profiles, 1):
        name = figures["name"]
        events.append({"ph": "M", "name": "process_name", "pid": process, "args": {"name": name}})
        tracks: dict[str, int] = {}
        for stage, lane, start, seconds in timeline:
            place = {"pid": process, "tid": tracks.get(lane, 1000 * process + len(tracks))}
            if lane not in tracks:
                tracks[lane] = place["tid"]
                events.append({"ph": "M", "name": "thread_name", "args": {"name": lane}, **place})
            events.append(
                {"ph": "X", "name": stage, "ts": 1e6 * start, "dur": 1e6 * seconds, **place}
            )
    with whole_file(path) as draft:
        draft.write_text(json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}), "utf-8")
