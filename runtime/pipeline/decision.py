"""What groupact answers."""

import json
import time
from dataclasses import asdict, dataclass, field
from datetime import datetime, timezone
from typing import Any, NamedTuple

import numpy as np

from ..backends.protocol import BranchLogits
from ..base.errors import GroupactError
from ..bundle.settings import ModelSpec
from ..frames.people import NO_ID
from ..frames.windows import Window
from ..people.subjects import GroupSubject, Subject
from .fusion import activity_scores, fuse

DIGITS = 6


def as_record(item: Any, unless_null: tuple[str, ...]) -> dict[str, Any]:
    """A run without zones, groups or a cascade has no columns for them."""
    return {k: v for k, v in asdict(item).items() if v is not None or k not in unless_null}


@dataclass(frozen=True)
class Actor:
    id: int | None
    box: tuple[int, int, int, int]  # x1, y1, x2, y2 in the pixels of the upright source picture
    action: str | None
    confidence: float | None


@dataclass(frozen=True)
class Decision:
    source: str
    frame: int  # the key frame's index in the source, from 0
    time: float  # its timestamp in seconds
    activity: str | None  # None with nobody in view
    confidence: float
    scores: dict[str, float]
    actors: tuple[Actor, ...]
    left_out: int  # people in view for whom the model had no slot
    untrained: bool  # the bundle has random weights, so the answer means nothing
    skipped: int  # decisions that a live source dropped just before this one, to stay current
    clock: str | None  # when a live source's key frame arrived: ISO 8601, UTC
    latency: float | None  # seconds from then to this answer
    zone: str | None = field(default=None, kw_only=True)
    branches: tuple[str, ...] | None = field(default=None, kw_only=True)  # that a cascade ran

    def to_record(self) -> dict[str, Any]:
        return as_record(self, unless_null=("zone", "branches"))

    def to_json(self) -> str:
        return json.dumps(self.to_record())


@dataclass(frozen=True)
class GroupDecision(Decision):
    """A still-image model's answer for one group. `actors` are its detected members."""

    image: str | None  # the photo's path; None in a video
    group: int | None  # counts the picture's groups from 0; None where it has none
    box: tuple[int, int, int, int] | None


def decide(
    spec: ModelSpec,
    source: str,
    window: Window,
    subject: Subject,
    logits: BranchLogits,
    skipped: int = 0,
) -> Decision:
    """`logits` is empty when nobody is in view."""
    actors = subject.actors
    key = window.key
    scores, activity = np.zeros(len(spec.activities)), None
    actions: list[tuple[str | None, float | None]] = [(None, None)] * len(actors.people)
    if logits:
        if not all(np.isfinite(v).all() for one in logits.values() for v in one if v is not None):
            raise GroupactError(
                f"{source}: the networks overflowed at frame {key.index}. Use precision fp32."
            )
        scores = activity_scores(spec, logits)
        activity = spec.activities[scores.argmax()]
        by_branch = {name: one.actions for name, one in logits.items() if one.actions is not None}
        if by_branch:
            rows = fuse(by_branch, spec.fusion)[: len(actors.people)].round(DIGITS)
            actions = [(spec.actions[row.argmax()], float(row.max())) for row in rows]
    boxes = actors.people.boxes.round().astype(int).tolist()
    latency = clock = None
    if key.arrived is not None:
        latency = round(time.monotonic() - key.arrived, 3)
        clock = datetime.fromtimestamp(time.time() - latency, timezone.utc).isoformat(
            "T", "milliseconds"
        )
    decision = Decision(
        source=source,
        frame=key.index,
        time=round(key.time, DIGITS),
        activity=activity,
        confidence=float(scores.max().round(DIGITS)),
        scores=dict(zip(spec.activities, scores.round(DIGITS).tolist(), strict=True)),
        actors=tuple(
            Actor(None if person == NO_ID else person, tuple(box), *action)
            for person, box, action in zip(actors.people.ids.tolist(), boxes, actions, strict=True)
        ),
        left_out=actors.left_out,
        untrained=not spec.trained,
        skipped=skipped,
        clock=clock,
        latency=latency,
        zone=subject.zone,
        branches=tuple(logits) if spec.cascade else None,
    )
    if not isinstance(subject, GroupSubject):
        return decision
    return GroupDecision(
        **vars(decision),
        image=str(key.path) if key.path else None,
        group=subject.number,
        box=tuple(subject.crop.box.tolist()) if subject.crop else None,
    )


class Answer(NamedTuple):
    """All that was decided in one window: a decision for each subject, and at least one."""

    decisions: list[Decision]
    window: Window
    subjects: list[Subject]

    @property
    def decision(self) -> Decision:
        """The first, for what they all share: the source, frame, time and latency."""
        return self.decisions[0]
