"""Activities as stretches of time."""

import json
import math
from dataclasses import dataclass, replace
from typing import Any

from .decision import Decision, as_record

HOLD_SECONDS = 0.6  # an activity must lead for this long to count
SMOOTHING_SECONDS = 0.3


@dataclass(frozen=True)
class Event:
    source: str
    activity: str
    start: float  # the time of its first decision
    end: float | None  # None while it lasts
    confidence: float  # its highest score
    clock: str | None  # the start in UTC, for a live source
    zone: str | None = None
    group: int | None = None  # stays the same for one group of a still-image model

    @classmethod
    def starting(cls, decision: Decision, activity: str) -> "Event":
        score = decision.scores[activity]
        return cls(
            decision.source, activity, decision.time, None, score, decision.clock, decision.zone
        )

    def to_record(self) -> dict[str, Any]:
        return as_record(self, unless_null=("zone", "group"))

    def to_json(self) -> str:
        return json.dumps(self.to_record())


class EventTracker:
    """Follows one source. An event is reported when it has held, and again when it ends."""

    def __init__(self) -> None:
        self._smoothed: dict[str | None, float] = {}
        self._current: Event | None = None
        self._challenge: list[Decision] = []  # since another activity, or nobody, took the lead
        self._challenger: str | None = None
        self._last: Decision | None = None

    def update(self, decision: Decision) -> list[Event]:
        elapsed = decision.time - self._last.time if self._last else math.inf
        self._last = decision
        memory = math.exp(-elapsed / SMOOTHING_SECONDS)
        scores = [(None, float(decision.activity is None)), *decision.scores.items()]
        self._smoothed = {k: v + memory * (self._smoothed.get(k, 0) - v) for k, v in scores}
        leader = max(self._smoothed, key=self._smoothed.__getitem__)
        current = self._current
        if leader == (current.activity if current else None):
            self._challenge = []
            if current:
                peak = max(current.confidence, decision.scores[current.activity])
                self._current = replace(current, confidence=peak)
            return []
        if leader != self._challenger:
            self._challenge, self._challenger = [], leader
        self._challenge.append(decision)
        return self._hand_over() if decision.time - self._challenge[0].time >= HOLD_SECONDS else []

    def close(self) -> list[Event]:
        """End what is open. A scene too short for anything to hold still gets its one event."""
        events = self._hand_over() if self._challenge and not self._current else []
        if self._current and self._last:
            events.append(replace(self._current, end=self._last.time))
        self._current, self._last, self._challenge = None, None, []
        return events

    def _hand_over(self) -> list[Event]:
        first, activity = self._challenge[0], self._challenger
        events = [replace(self._current, end=first.time)] if self._current else []
        self._current = None
        if activity is not None:
            peak = max(one.scores[activity] for one in self._challenge)
            self._current = Event(first.source, activity, first.time, None, peak, first.clock)
            events.append(self._current)
        self._challenge = []
        return events
