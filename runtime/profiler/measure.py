"""One backend and precision on one source: first at a camera's pace, then flat out."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from ..base.errors import GroupactError
from ..base.threads import ThreadGroup
from ..base.tracing import recording
from ..pipeline.decision import Answer
from ..recognizer import Recognizer
from ..sources import Source
from .layers import slowest_layers
from .percentiles import percentiles
from .replay import StandIns, replay
from .sensors import watching

WARM_UP = 3  # decisions
HEADROOM = 0.85  # a machine at full load falls behind on the first slow decision


class Profile(NamedTuple):
    figures: dict[str, Any]
    timeline: list[tuple[str, str, float, float]]  # stage, lane, start, seconds


def measure(recognizer: Recognizer, source: Source, boxes: Path | None, decisions: int) -> Profile:
    waits, latencies, skipped = [], [], 0
    with watching() as readings:
        with recording() as spans, _answers(recognizer, source, boxes, paced=True) as answers:
            started = time.monotonic()
            for answer in islice(answers, decisions):
                key, last = answer.window.key.arrived, answer.window.frames[-1].arrived
                if key is None or last is None:
                    raise GroupactError(f"{source.name}: is a remote file. Download it first.")
                waits.append(last - key)
                latencies.append(time.monotonic() - last)
                skipped += answer.decision.skipped
            ended = time.monotonic()
        rate = None if source.is_live else throughput(recognizer, source, boxes, decisions)
    if not latencies:
        raise GroupactError(f"{source.name}: ended during the warm-up. Give a longer source.")
    timeline = [
        (one.stage, one.lane, one.start - started, one.seconds())
        for one in spans
        if started <= one.start < ended
    ]
    stages = defaultdict(list)
    for stage, _, _, seconds in timeline:
        stages[stage].append(seconds)
    backend, needed = recognizer.backend, recognizer.spec.input.frame_rate / recognizer.hop
    figures = {
        "name": f"{backend.name} {backend.precision} ({backend.hardware})",
        "backend": backend.name,
        "hardware": backend.hardware,
        "precision": backend.precision,
        "hop": recognizer.hop,
        "stages": {stage: percentiles(times) for stage, times in stages.items()},
        "frame_to_answer": percentiles(latencies),
        "window_wait": percentiles(waits),
        "decisions": len(latencies),
        "skipped": skipped,
        "decisions_per_second": rate,
        "frames_per_second": rate and rate / needed * source.frame_rate,
        "cameras": rate and int(HEADROOM * rate / needed),
        "peak_megabytes": max(readings["megabytes"]),
        "peak_gpu_megabytes": max(readings["gpu_megabytes"], default=None),
        "mean_watts": fmean(readings["watts"]) if readings["watts"] else None,
        "peak_celsius": max(readings["celsius"], default=None),
        "layers": slowest_layers(backend),
    }
    return Profile(figures, timeline)


def throughput(recognizer: Recognizer, source: Source, boxes: Path | None, decisions: int) -> float:
    """Decisions a second, when frames come as fast as they are taken."""
    with _answers(recognizer, source, boxes, paced=False) as answers:
        started = time.monotonic()
        return sum(1 for _ in islice(answers, decisions)) / (time.monotonic() - started)


@contextmanager
def _answers(
    recognizer: Recognizer, source: Source, boxes: Path | None, paced: bool
) -> Iterator[Iterator[Answer]]:
    """An endless run, with its warm-up behind it."""
    has_detector = recognizer.spec.detector and not boxes
    finder, threads = StandIns(recognizer.follower() if has_detector else None), ThreadGroup()
    pipeline, results = (
        recognizer.pipeline(source.name, follower=lambda: finder),
        threads.channel(1),
    )
    try:
        frames = replay(source, boxes, threads.stopping, paced)
        pipeline.start(frames, paced, threads, results.put, results.close)
        answers = (one for one in results if isinstance(one, Answer))
        list(islice(answers, WARM_UP))
        yield answers
    finally:
        threads.cancel()
        threads.join(None)
