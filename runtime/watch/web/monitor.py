"""The state of a run, as the page, Prometheus and a health check want it."""

import math
import secrets
from collections.abc import Sequence
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from ...bundle.settings import ModelSpec
from ...frames.notices import Notice
from ...outputs.render.overlay import PALETTE
from ...pipeline.decision import Answer
from ...pipeline.events import Event
from ...pipeline.sink import Sink
from ...sources.source import Source
from .feed import LIVE_SECONDS, Feed

WELL = {"running", "queued", "finished"}
UNTRAINED = "This model is untrained. Its answers mean nothing."


class Monitor(Sink):
    def __init__(self, sources: Sequence[Source], spec: ModelSpec) -> None:
        self.spec = spec
        self.feeds: dict[str, Feed] = {}  # replaced at each change, so any thread may read it
        self.asked_at = -math.inf  # when a browser last took the state
        self._instance = secrets.token_hex(4)
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._series: dict[str, set[tuple[Any, tuple[str, ...]]]] = {}

        def metric(kind: Any, name: str, meaning: str, *labels: str) -> Any:
            return kind(f"groupact_{name}", meaning, ["source", *labels], registry=self.registry)

        self._decisions = metric(Counter, "decisions", "Decisions made")
        self._skipped = metric(Counter, "skipped_decisions", "Decisions dropped to stay current")
        self._events = metric(Counter, "events", "Events begun", "activity")
        self._latency = metric(Histogram, "latency_seconds", "From a live key frame to its answer")
        self._people = metric(Gauge, "people", "People in view")
        self._scores = metric(Gauge, "score", "The latest probability", "activity")
        self._up = metric(Gauge, "source_up", "Whether the source is answering")
        self._faults = metric(Gauge, "picture_fault", "Whether the picture has it", "fault")
        for source in sources:
            self.add(source, source)

    def add(self, source: Source, recording: Source | None) -> None:
        feed = Feed(source, recording)
        self.feeds = self.feeds | {source.name: feed}
        self._of(self._up, source.name).set_function(lambda: feed.status == "running")
        for fault in ("frozen", "black") if source.is_live else ():
            self._of(self._faults, source.name, fault).set_function(
                lambda fault=fault: feed.status == fault
            )

    def remove(self, name: str) -> None:
        self.feeds = {key: feed for key, feed in self.feeds.items() if key != name}
        for metric, labels in self._series.pop(name):
            metric.remove(*labels)

    def arrange(self, names: Sequence[str]) -> None:
        self.feeds = {name: self.feeds[name] for name in names}

    def answer(self, answer: Answer) -> None:
        first, decisions = answer.decision, answer.decisions
        self.feeds[source := first.source].answer(answer)
        self._of(self._decisions, source).inc()
        self._of(self._skipped, source).inc(first.skipped)
        self._of(self._people, source).set(sum(len(d.actors) + d.left_out for d in decisions))
        for activity in first.scores:
            self._of(self._scores, source, activity).set(max(d.scores[activity] for d in decisions))
        if first.latency is not None:
            self._of(self._latency, source).observe(first.latency)

    def event(self, event: Event) -> None:
        self.feeds[event.source].event(event)
        if event.end is None:
            self._of(self._events, event.source, event.activity).inc()

    def notice(self, source: str, notice: Notice) -> None:
        self.feeds[source].notice(notice)

    def ended(self, source: str, error: Exception | None) -> None:
        self.feeds[source].ended(error)

    def health(self) -> dict[str, str]:
        return {name: feed.status for name, feed in self.feeds.items()}

    def state(self, focus: str | None = None) -> dict[str, Any]:
        """Timelines are long, so only the source in `focus`, or a lone one, comes with its own."""
        spec, feeds = self.spec, self.feeds
        return {
            "instance": self._instance,
            "notice": " ".join(filter(None, ["" if spec.trained else UNTRAINED, spec.notice])),
            "activities": [
                (name, "#{:02x}{:02x}{:02x}".format(*PALETTE[index % len(PALETTE)]))
                for index, name in enumerate(spec.activities)
            ],
            "span": LIVE_SECONDS,
            "sources": [one.state(name == focus or len(feeds) == 1) for name, one in feeds.items()],
        }

    def _of(self, metric: Any, source: str, *labels: str) -> Any:
        values = (
            source.encode(errors="replace").decode(),
            *labels,
        )  # a file's name may be any bytes
        self._series.setdefault(source, set()).add((metric, values))
        return metric.labels(*values)
