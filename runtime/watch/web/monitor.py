"""The state of a run, as the live page, Prometheus and a health check want it."""

import io
import math
import time
from collections import deque
from dataclasses import asdict
from typing import Any

from PIL import Image
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from ...outputs.render.group_overlay import draw
from ...outputs.render.overlay import PALETTE
from ...pipeline.decision import Answer
from ...pipeline.events import Event
from ...pipeline.sink import Sink

TIMELINE_SECONDS = 60
SILENT_SECONDS = 10  # or three times the last latency, on a box that is that slow


class Feed:
    def __init__(self) -> None:
        self.latest: Answer | None = None
        self.answered_at = -math.inf
        self.ending: str | None = None
        self.skipped = 0
        self.timeline: deque[tuple[float, str | None, float]] = deque()

    @property
    def status(self) -> str:
        if self.ending or not self.latest:
            return self.ending or "waiting"
        patience = max(SILENT_SECONDS, 3 * (self.latest.decision.latency or 0))
        return "running" if time.monotonic() - self.answered_at < patience else "silent"


class Monitor(Sink):
    def __init__(self, sources: list[str], activities: tuple[str, ...]) -> None:
        self._feeds = {source: Feed() for source in sources}
        self._colours = {
            name: "#{:02x}{:02x}{:02x}".format(*PALETTE[index % len(PALETTE)])
            for index, name in enumerate(activities)
        }
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)

        def metric(kind: Any, name: str, meaning: str, *labels: str) -> Any:
            return kind(f"groupact_{name}", meaning, ["source", *labels], registry=self.registry)

        self._decisions = metric(Counter, "decisions", "Decisions made")
        self._skipped = metric(Counter, "skipped_decisions", "Decisions dropped to stay current")
        self._events = metric(Counter, "events", "Events begun", "activity")
        self._latency = metric(Histogram, "latency_seconds", "From a live key frame to its answer")
        self._people = metric(Gauge, "people", "People in view")
        self._scores = metric(Gauge, "score", "The latest probability", "activity")
        up = metric(Gauge, "source_up", "Whether the source is answering")
        for source, feed in self._feeds.items():
            up.labels(source).set_function(lambda feed=feed: feed.status == "running")

    def answer(self, answer: Answer) -> None:
        decision = answer.decision
        feed = self._feeds[source := decision.source]
        feed.latest, feed.answered_at = answer, time.monotonic()
        feed.skipped += decision.skipped
        feed.timeline.append((decision.time, decision.activity, decision.confidence))
        while feed.timeline[0][0] < decision.time - TIMELINE_SECONDS:
            feed.timeline.popleft()
        self._decisions.labels(source).inc()
        self._skipped.labels(source).inc(decision.skipped)
        self._people.labels(source).set(sum(len(d.actors) + d.left_out for d in answer.decisions))
        for activity, score in decision.scores.items():
            self._scores.labels(source, activity).set(score)
        if decision.latency is not None:
            self._latency.labels(source).observe(decision.latency)

    def event(self, event: Event) -> None:
        if event.end is None:
            self._events.labels(event.source, event.activity).inc()

    def ended(self, source: str, error: Exception | None) -> None:
        self._feeds[source].ending = "failed" if error else "finished"

    def health(self) -> dict[str, str]:
        return {source: feed.status for source, feed in self._feeds.items()}

    def state(self) -> dict[str, Any]:
        sources = [
            {
                "name": source,
                "status": feed.status,
                "skipped": feed.skipped,
                "decision": asdict(feed.latest.decision) if feed.latest else None,
                "timeline": list(feed.timeline),
            }
            for source, feed in self._feeds.items()
        ]
        return {
            "activities": list(self._colours.items()),
            "span": TIMELINE_SECONDS,
            "sources": sources,
        }

    def picture(self, position: int) -> bytes | None:
        """A source's last key frame as JPEG. It is drawn only when somebody looks."""
        feeds = list(self._feeds.values())
        if position >= len(feeds) or not (latest := feeds[position].latest):
            return None
        content = io.BytesIO()
        drawn = draw(latest.window.key, latest, latest, panel=False)
        Image.fromarray(drawn).save(content, "JPEG", quality=82)
        return content.getvalue()
