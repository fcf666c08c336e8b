"""An alarm, as it is stored, listed and delivered."""

import json
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from typing import Any, Literal

Review = Literal["right", "wrong"]


def utc(moment: datetime) -> str:
    """As text that sorts by time."""
    return moment.astimezone(timezone.utc).isoformat("T", "milliseconds")


@dataclass(frozen=True)
class Alarm:
    id: str
    camera: str
    zone: str | None
    activity: str
    start: str  # ISO 8601, UTC
    end: str | None  # None while it lasts
    confidence: float  # its highest score
    time: float = 0.0  # its start, in seconds from the source's first frame
    snapshot: str | None = None  # a path inside the store
    clip: str | None = None
    lead: float | None = None  # seconds of the clip that come before the start
    review: Review | None = None
    actual: str | None = None  # what the review says that it was

    @property
    def place(self) -> str:
        return f"{self.camera}, {self.zone}" if self.zone else self.camera

    @property
    def seconds(self) -> float:
        start, end = (datetime.fromisoformat(one) for one in (self.start, self.end or self.start))
        return (end - start).total_seconds()

    def to_record(self) -> dict[str, Any]:
        return asdict(self)

    def to_json(self) -> str:
        return json.dumps(self.to_record())

    def __str__(self) -> str:
        length = f"{self.seconds:.1f} s" if self.end else "going on"
        was = f" ({self.actual})" if self.review == "wrong" and self.actual else ""
        return (
            f"{self.start[:19].replace('T', ' ')} UTC  {self.activity} at {self.place}  {length}  "
            f"{self.confidence:.0%}  {self.review or 'not reviewed'}{was}  {self.clip or 'no clip'}"
        )
