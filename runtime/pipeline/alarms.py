"""When one activity's score amounts to an alarm."""

import math
from dataclasses import replace

from pydantic import Field

from ..bundle.settings import Settings
from .decision import Decision
from .events import Event

ROUNDING = 1e-5  # seconds; times are stored to six places


class AlarmRule(Settings):
    threshold: float = Field(default=0.8, gt=0, le=1)
    hold: float = Field(default=1.0, ge=0)  # seconds above the threshold before it is raised
    gap: float = Field(default=2.0, ge=0)  # seconds below it, or unanswered, that do not end it
    cooldown: float = Field(default=30.0, ge=0)  # seconds from one's end until the next is raised


class AlarmTracker:
    """Follows one activity of one subject. An alarm is reported when raised, and when it ends.

    Only the time between two successive decisions above the threshold counts towards the hold.
    """

    def __init__(self, activity: str, rule: AlarmRule) -> None:
        self._activity, self._rule = activity, rule
        self._alarm: Event | None = None
        self._is_raised = self._was_above = False
        self._held, self._last_above, self._quiet_until = 0.0, -math.inf, -math.inf

    @property
    def started(self) -> float | None:
        """When the score first passed the threshold, whether or not that has raised an alarm."""
        return self._alarm.start if self._alarm else None

    def update(self, decision: Decision) -> list[Event]:
        rule, time, score = self._rule, decision.time, decision.scores[self._activity]
        is_above, since = score >= rule.threshold, time - self._last_above
        is_unbroken = is_above and self._was_above
        events = self.close() if since > rule.gap + ROUNDING and not is_unbroken else []
        self._was_above = is_above
        if not is_above:
            return events
        self._held += since if is_unbroken else 0
        self._last_above = time
        alarm = self._alarm or Event.starting(decision, self._activity)
        self._alarm = replace(alarm, confidence=max(alarm.confidence, score))
        if not self._is_raised and self._held >= rule.hold - ROUNDING and time >= self._quiet_until:
            self._is_raised = True
            events.append(self._alarm)
        return events

    def close(self) -> list[Event]:
        """End what is open, as when the scene ends."""
        events = []
        if self._alarm and self._is_raised:
            events.append(replace(self._alarm, end=self._last_above))
            self._quiet_until = self._last_above + self._rule.cooldown
        self._alarm, self._held, self._is_raised, self._was_above = None, 0.0, False, False
        return events
