"""What is known of one source, as the page and the health check want it."""

import math
import time
from collections import deque
from typing import Any

from ...frames.notices import Notice, PictureFault, SceneEnd
from ...pipeline.decision import Answer, Decision
from ...pipeline.events import Event
from ...sources.source import Recording, Source
from ..picture import annotated

LIVE_SECONDS = 60  # of a live source's timeline
TIMELINE_POINTS = 1200  # of a recording's, which is thinned to fit
EVENTS_KEPT = 1000
SILENT_SECONDS = 10  # or three times the last latency, on a machine that is that slow
LAST_PICTURE_WIDTH = 480


class Feed:
    """One thread tells it what happens, and others read it."""

    def __init__(self, source: Source, recording: Source | None) -> None:
        self.name, self.is_live = source.name, source.is_live
        self.recording = recording if isinstance(recording, Recording) else None
        self._duration = source.length / source.frame_rate if source.length else 0.0
        self._latest: Answer | bytes | None = None  # only its picture, once the source has ended
        self._decisions: list[Decision] = []
        self._heard_at, self._skipped = -math.inf, 0
        self._period = 0.0  # between two decisions, were none skipped
        self._trouble: tuple[str, str] | None = None  # a status and its reason
        self._timeline: deque[tuple[float, str | None, float]] = deque()
        self._step = 0.0  # the least time between two points of the timeline
        self._events: dict[tuple[object, ...], Event] = {}
        self._drawn: tuple[object, bytes] = (None, b"")

    @property
    def status(self) -> str:
        if trouble := self._trouble:
            return trouble[0]
        if self._heard_at == -math.inf:
            return "waiting" if self.is_live else "queued"
        latency = max((one.latency or 0 for one in self._decisions), default=0)
        is_recent = time.monotonic() - self._heard_at < max(SILENT_SECONDS, 3 * latency)
        return "running" if is_recent else "silent"

    def answer(self, answer: Answer) -> None:
        if self._decisions and not self._trouble:
            elapsed = answer.decision.time - self._decisions[0].time
            self._period = elapsed / (answer.decision.skipped + 1)
        self._latest, self._decisions = answer, answer.decisions
        self._heard_at = time.monotonic()
        self._skipped += answer.decision.skipped
        if self._trouble and self._trouble[0] in ("waiting", "lost"):
            self._trouble = None
        surest, timeline = max(answer.decisions, key=lambda one: one.confidence), self._timeline
        if not timeline or surest.time - timeline[-1][0] >= self._step:
            timeline.append((surest.time, surest.activity, round(surest.confidence, 2)))
        while self.is_live and timeline[0][0] < surest.time - LIVE_SECONDS:
            timeline.popleft()
        if len(timeline) > TIMELINE_POINTS:
            self._timeline = deque(list(timeline)[::2])
            self._step = surest.time / len(self._timeline) if not self.is_live else 0

    def event(self, event: Event) -> None:
        self._events[event.zone, event.group, event.activity, event.start] = event
        if len(self._events) > (EVENTS_KEPT // 20 if self.is_live else EVENTS_KEPT):
            del self._events[next(iter(self._events))]

    def notice(self, notice: Notice) -> None:
        if isinstance(notice, PictureFault):
            reason = f"The picture is {notice.reason}."
            self._trouble = (notice.reason, reason) if notice.reason else None
        elif isinstance(notice, SceneEnd):
            if notice.reason:
                self._trouble = ("lost" if self._decisions else "waiting", notice.reason)
        elif self._trouble:  # connected, but what is shown is old until the next answer
            self._trouble = ("waiting", "")

    def ended(self, error: Exception | None) -> None:
        reason = str(error).removeprefix(f"{self.name}: ")
        self._trouble = ("failed", reason) if error else ("finished", "")
        if isinstance(self._latest, Answer):  # a folder of videos must not keep each one's frames
            self._latest, self._drawn = annotated(self._latest, LAST_PICTURE_WIDTH), (None, b"")

    def picture(self, width: int) -> bytes | None:
        """The last key frame. It is drawn only when somebody looks, and once for all who do."""
        if not isinstance(latest := self._latest, Answer):
            return latest
        key, drawn = (latest.decision.frame, width), self._drawn
        if drawn[0] != key:
            drawn = self._drawn = key, annotated(latest, width)
        return drawn[1]

    def state(self, in_detail: bool) -> dict[str, Any]:
        decisions, trouble = self._decisions, self._trouble
        state = {
            "name": self.name,
            "live": self.is_live,
            "status": self.status,
            "reason": trouble[1] if trouble else "",
            "age": round(time.monotonic() - self._heard_at, 1) if decisions else None,
            "period": round(self._period, 2),
            "duration": self._duration,
            "skipped": self._skipped,
            "decisions": [_summary(decision) for decision in decisions],
        }
        if in_detail:
            state["timeline"] = list(self._timeline)
            state["events"] = [event.to_record() for event in list(self._events.values())]
        return state


def _summary(decision: Decision) -> dict[str, Any]:
    names = ("zone", "frame", "time", "activity", "confidence", "scores", "latency")
    people = len(decision.actors) + decision.left_out
    return {name: getattr(decision, name) for name in names} | {"people": people}
