"""From one camera's answers to its alarms."""

import math
import secrets
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone

from ..frames.notices import Notice, PictureFault
from ..pipeline.alarms import AlarmRule, AlarmTracker
from ..pipeline.decision import Answer
from ..pipeline.events import Event
from .alarm import Alarm, utc
from .footage import Footage
from .recorder import Recorder

BEFORE_SECONDS, AFTER_SECONDS = 5.0, 2.0  # of a clip, around its alarm
LONGEST_SECONDS = 30.0  # of a clip, after its alarm is raised

Key = tuple[str | None, str]  # a zone and an activity


@dataclass
class Raised:
    alarm: Alarm
    clip_ends: float | None  # None once the clip is final
    clip_starts: float = math.inf


class CameraAlarms:
    """`rules` may be replaced from any thread. The rest belongs to the one that hears answers."""

    def __init__(self, rules: dict[str, AlarmRule], footage: Footage, recorder: Recorder) -> None:
        self.rules = self._applied = rules
        self._footage, self._recorder = footage, recorder
        self._trackers: dict[Key, AlarmTracker] = {}
        self._raised: dict[Key, Raised] = {}
        self._is_blind = False

    def answer(self, answer: Answer) -> None:
        self._apply(self.rules)
        now = answer.decision.time
        for zone in () if self._is_blind else {one.zone: None for one in answer.decisions}:
            # A still-image model decides for each group, and an alarm follows the highest score.
            decisions = [one for one in answer.decisions if one.zone == zone]
            for activity, rule in self._applied.items():
                tracker = self._trackers.setdefault((zone, activity), AlarmTracker(activity, rule))
                for event in tracker.update(max(decisions, key=lambda one: one.scores[activity])):
                    self._raise(event, answer) if event.end is None else self._end(event)
        final, is_full = set(), self._footage.is_nearly_full
        for key, raised in self._raised.items():
            if raised.clip_ends is not None and (now >= raised.clip_ends or is_full):
                self._cut(raised, raised.clip_ends)
                raised.clip_ends = None
            if raised.clip_ends is None:
                final.add(key)
        starts = [one.started for key, one in self._trackers.items() if key not in final]
        self._footage.keep_from = min(t for t in (now, *starts) if t is not None) - BEFORE_SECONDS

    def notice(self, notice: Notice) -> None:
        """Whatever a model makes of a frozen or black picture is no alarm."""
        self._is_blind = isinstance(notice, PictureFault) and bool(notice.reason)
        self.close()

    def close(self) -> None:
        for tracker in self._trackers.values():
            for event in tracker.close():
                self._end(event)

    def _apply(self, rules: dict[str, AlarmRule]) -> None:
        for key in [key for key in self._trackers if rules.get(key[1]) != self._applied[key[1]]]:
            for event in self._trackers.pop(key).close():
                self._end(event)
        self._applied = rules

    def _raise(self, event: Event, answer: Answer) -> None:
        now = answer.decision.time
        start = (
            datetime.fromisoformat(event.clock)
            if event.clock
            else datetime.now(timezone.utc) - timedelta(seconds=now - event.start)
        )
        alarm = Alarm(
            id=f"{start:%Y%m%d-%H%M%S}-{secrets.token_hex(4)}",
            camera=event.source,
            zone=event.zone,
            activity=event.activity,
            start=utc(start),
            end=None,
            confidence=event.confidence,
            time=event.start,
        )
        raised = self._raised[event.zone, event.activity] = Raised(alarm, now + LONGEST_SECONDS)
        self._recorder.raised(alarm, answer)
        self._cut(raised, now + AFTER_SECONDS)  # to be seen at once, and to survive a kill

    def _end(self, event: Event) -> None:
        assert event.end is not None
        raised = self._raised.pop((event.zone, event.activity))
        end = datetime.fromisoformat(raised.alarm.start) + timedelta(0, event.end - event.start)
        self._recorder.ended(replace(raised.alarm, end=utc(end), confidence=event.confidence))
        if raised.clip_ends is not None:
            self._cut(raised, event.end + AFTER_SECONDS)

    def _cut(self, raised: Raised, end: float) -> None:
        """A longer clip replaces the last, unless the moments before the alarm are gone by now."""
        alarm = raised.alarm
        packets = self._footage.cut(alarm.time - BEFORE_SECONDS, alarm.time, end)
        if packets and packets[0].time <= raised.clip_starts:
            raised.clip_starts = packets[0].time
            self._recorder.clip(alarm, packets)
