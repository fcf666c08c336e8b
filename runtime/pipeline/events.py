"""Activities as stretches of time."""

import json
import math
from dataclasses import dataclass, replace
from typing import Any

from .decision import DIGITS, Answer, Decision, as_record

HOLD_SECONDS = 0.6  # an activity must lead for this long to count
SMOOTHING_SECONDS = 0.3
BRIDGED = 2  # decisions with nobody in view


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
    """Follows one subject. An event is reported when it has held, and again when it ends.

    `period` is the time between decisions, which is the length of an event that has only one.
    """

    def __init__(self, period: float, group: int | None = None) -> None:
        self._period, self._group = period, group
        self._is_first = True  # nothing has yet held, nor been absent, in this scene
        self._forget()

    def _forget(self) -> None:
        self._smoothed: dict[str, float] = {}
        self._current: Event | None = None
        self._challenger: Event | None = None  # another activity, which leads but has not held
        self._streak: Event | None = None  # since the unsmoothed answer last changed
        self._last = -math.inf  # the time of the last answer
        self._absent: list[float] = []  # the times of the decisions since, all with nobody

    @property
    def is_idle(self) -> bool:
        return not self._smoothed

    def update(self, decision: Decision) -> list[Event]:
        if decision.activity is None:
            return self.miss(decision.time)
        memory = math.exp((self._last - decision.time) / SMOOTHING_SECONDS)
        self._last, self._absent = decision.time, []
        self._smoothed = {
            name: score + memory * (self._smoothed.get(name, 0) - score)
            for name, score in decision.scores.items()
        }
        leader = max(self._smoothed, key=self._smoothed.__getitem__)
        self._streak = self._extended(decision, decision.activity, self._streak)
        if self._current and leader == self._current.activity:
            self._current, self._challenger = self._extended(decision, leader, self._current), None
            return []
        self._challenger = self._extended(decision, leader, self._challenger, self._streak)
        return self._hand_over() if decision.time - self._challenger.start >= HOLD_SECONDS else []

    def miss(self, time: float) -> list[Event]:
        """A decision with nobody in view. Detectors lose people often, so a few are bridged."""
        self._absent = [*self._absent[:BRIDGED], time]
        if len(self._absent) <= BRIDGED or time - self._absent[0] < HOLD_SECONDS:
            return []
        self._is_first = False
        return self._end(self._absent[0])

    def close(self) -> list[Event]:
        """End what is open. A scene too short for anything to hold still gets its one event."""
        events = self._hand_over() if self._challenger and self._is_first else []
        return events + self._end(self._absent[0] if self._absent else self._last)

    def _extended(self, decision: Decision, activity: str, *earlier: Event | None) -> Event:
        """The first of `earlier` that is of this activity, or a new one, with this decision."""
        fresh = replace(Event.starting(decision, activity), group=self._group)
        event = next((one for one in earlier if one and one.activity == activity), fresh)
        return replace(event, confidence=max(event.confidence, fresh.confidence))

    def _hand_over(self) -> list[Event]:
        ending, starting = self._current, self._challenger
        assert starting
        self._current, self._challenger, self._is_first = starting, None, False
        return [*([self._ended(ending, starting.start)] if ending else []), starting]

    def _end(self, time: float) -> list[Event]:
        events = [self._ended(self._current, time)] if self._current else []
        self._forget()
        return events

    def _ended(self, event: Event, time: float) -> Event:
        return replace(
            event, end=time if time > event.start else round(time + self._period, DIGITS)
        )


class SourceEvents:
    """The events of each zone or group of one source."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._trackers: dict[tuple[str | None, int | None], EventTracker] = {}

    def update(self, answer: Answer) -> list[Event]:
        events = []
        keys = [(subject.zone, subject.track) for subject in answer.subjects]
        for key in [key for key in self._trackers if key not in keys]:
            events += self._trackers[key].miss(answer.decision.time)
            if self._trackers[key].is_idle:
                del self._trackers[key]
        for key, decision in zip(keys, answer.decisions, strict=True):
            if key not in self._trackers:
                self._trackers[key] = EventTracker(self._period, key[1])
            events += self._trackers[key].update(decision)
        return events

    def close(self) -> list[Event]:
        trackers, self._trackers = self._trackers, {}
        return [event for tracker in trackers.values() for event in tracker.close()]
