"""How well alarms find labelled incidents in long video, at each threshold.

The decisions and the alarms are the runtime's own. This file only holds them against the labels.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from statistics import median
from typing import Any, NamedTuple

from scipy.stats import chi2

from ..runtime.base.progress import track
from ..runtime.pipeline.alarms import AlarmRule, AlarmTracker
from ..runtime.pipeline.decision import Decision
from ..runtime.pipeline.events import Event
from ..runtime.recognizer import Recognizer
from ..runtime.sources import open_recording
from .data.clips import Clip, class_of

THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
HOUR = 3600
Span = tuple[float, float]  # seconds


class Alarm(NamedTuple):
    start: float  # the key frame of its first decision
    raised: float  # the key frame of the decision that raised it
    end: float


@dataclass
class Tally:
    """One activity at one threshold, over all the videos."""

    incidents: int = 0
    delays: list[float] = field(default_factory=list)  # of those that were found
    false_alarms: int = 0
    other_seconds: float = 0  # labelled with another activity

    def add(
        self, alarms: Sequence[Alarm], incidents: Sequence[Span], others: Sequence[Span], lag: float
    ) -> None:
        """Count one video. `lag` is the time from a key frame to the end of its window.

        An alarm is false if it is raised in another activity's stretch, and no incident led to it.
        It then finds nothing, however long it lasts. One in unlabelled time is not held against it.
        """
        sound = [
            alarm
            for alarm in alarms
            if _meets((alarm.start, alarm.raised), incidents)
            or not _meets((alarm.raised, alarm.raised), others)
        ]
        self.incidents += len(incidents)
        self.false_alarms += len(alarms) - len(sound)
        self.other_seconds += _length([*others, *incidents]) - _length(incidents)
        for incident in incidents:
            if raised := [one.raised for one in sound if _meets((one.start, one.end), [incident])]:
                self.delays.append(max(min(raised) + lag - incident[0], 0))

    def row(self, threshold: float) -> dict[str, Any]:
        hours = self.other_seconds / HOUR
        return {
            "threshold": threshold,
            "found": len(self.delays),
            "false_alarms": self.false_alarms,
            "false_alarms_per_hour": self.false_alarms / hours if hours else None,
            "interval": [n / hours for n in poisson_interval(self.false_alarms)] if hours else None,
            "median_delay": round(median(self.delays), 3) if self.delays else None,
            "delays": [round(delay, 3) for delay in self.delays],
        }


def measure_alarms(
    recognizer: Recognizer, clips: Sequence[Clip], rule: AlarmRule, wanted_rate: float
) -> dict[str, dict[str, Any]]:
    """For each activity: a row for each threshold, and the threshold for `wanted_rate` an hour."""
    spec, videos = recognizer.spec, defaultdict(list)
    for clip in clips:
        videos[clip.source].append((class_of(clip.activity, spec.activities, clip.place), clip))
    rules = [rule.model_copy(update={"threshold": one}) for one in THRESHOLDS]
    tallies = {(name, one): Tally() for name in spec.activities for one in rules}
    for video, labelled in track(list(videos.items()), "Watching videos"):
        recording = open_recording(video)
        length = recording.times[-1] + 1 / recording.frame_rate
        spans = [(spec.activities[n], (c.span[0], min(c.span[1], length))) for n, c in labelled]
        boxes = next((clip.boxes for _, clip in labelled if clip.boxes), None)
        alarms = alarms_of(recognizer.run(video, boxes=boxes, progress=True), tallies)
        for (name, one), tally in tallies.items():
            tally.add(
                alarms[name, one],
                _joined(span for activity, span in spans if activity == name),
                _joined(span for activity, span in spans if activity != name),
                spec.input.after / spec.input.frame_rate,
            )
    report = {}
    for name in spec.activities:
        rows, any_one = [tallies[name, r].row(r.threshold) for r in rules], tallies[name, rules[0]]
        hours = any_one.other_seconds / HOUR
        report[name] = {
            "incidents": any_one.incidents,
            "other_hours": hours,
            "thresholds": rows,
            **choose_threshold(rows, hours, wanted_rate),
        }
    return report


def alarms_of(
    decisions: Iterable[Decision], watched: Iterable[tuple[str, AlarmRule]]
) -> dict[tuple[str, AlarmRule], list[Alarm]]:
    """One video's alarms, for each activity and rule."""
    trackers = {key: AlarmTracker(*key) for key in watched}
    alarms: dict[tuple[str, AlarmRule], list[Alarm]] = {key: [] for key in trackers}

    def note(key: tuple[str, AlarmRule], events: list[Event], time: float) -> None:
        for event in events:
            if event.end is None:
                alarms[key].append(Alarm(event.start, time, time))
            else:
                alarms[key][-1] = alarms[key][-1]._replace(end=event.end)

    for time, group in groupby(decisions, attrgetter("time")):
        subjects = list(group)  # a label is for the whole view, so its highest score counts
        for key, tracker in trackers.items():
            note(key, tracker.update(max(subjects, key=lambda one: one.scores[key[0]])), time)
    for key, tracker in trackers.items():
        note(key, tracker.close(), math.inf)
    return alarms


def choose_threshold(rows: Sequence[dict[str, Any]], hours: float, wanted: float) -> dict[str, Any]:
    """The lowest threshold from which on the whole interval lies within the wanted rate.

    The higher ones must hold too, since a very low threshold gives one endless alarm.
    """
    needed, chosen = poisson_interval(0)[1] / wanted, None
    for row in reversed(rows) if hours >= needed else ():
        if row["interval"][1] > wanted:
            break
        chosen = row["threshold"]
    # Even short footage can show that the highest threshold gives too many.
    is_over = hours > 0 and rows[-1]["interval"][0] > wanted
    outcome = "met" if chosen else "not met" if is_over else "too short to tell"
    return {"threshold": chosen, "outcome": outcome, "least_hours": needed}


def poisson_interval(count: int) -> tuple[float, float]:
    """The exact 95% interval of a Poisson mean."""
    low = chi2.ppf(0.025, 2 * count) / 2 if count else 0
    return float(low), float(chi2.ppf(0.975, 2 * count + 2) / 2)


def _meets(span: Span, others: Iterable[Span]) -> bool:
    return any(span[0] <= end and start <= span[1] for start, end in others)


def _joined(spans: Iterable[Span]) -> list[Span]:
    """Spans that touch become one, and empty ones go."""
    joined: list[Span] = []
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if joined and start <= joined[-1][1]:
            start, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((start, end))
    return joined


def _length(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in _joined(spans))
