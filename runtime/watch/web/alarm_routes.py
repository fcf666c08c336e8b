"""A site's alarms over HTTP: the list, their pictures, their reviews and their metrics."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timezone
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import FileResponse
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ...base.errors import GroupactError
from ...bundle.settings import Settings
from ..alarm import Alarm, Review, utc
from ..desk import CHANNELS, Desk
from .monitor import Monitor

RECENT = 100  # unreviewed alarms that mark their cameras


class Verdict(Settings):
    review: Review | None
    actual: str | None = None


class AlarmRoutes(Collector):
    def __init__(self, desk: Desk, monitor: Monitor) -> None:
        self._desk, self._store, self._monitor = desk, desk.store, monitor
        self._summary: dict[str, Any] = {"revision": -1, "unreviewed": 0, "recent": []}
        self.router = APIRouter(prefix="/alarms")
        self.router.get("")(self.newest)
        self.router.get("/names")(self.names)
        self.router.get("/{id}")(self.get)
        self.router.put("/{id}/review")(self.review)
        self.router.get("/{id}/{kind}")(self.media)
        monitor.registry.register(self)

    def state(self) -> dict[str, Any]:
        if self._summary["revision"] != (revision := self._store.revision):
            with suppress(GroupactError):  # the cameras must show even if the store cannot be read
                recent = self._store.newest(review="none", limit=RECENT)
                self._summary = {
                    "revision": revision,
                    "unreviewed": self._store.count_unreviewed(),
                    "recent": [(one.id, one.camera, one.activity, one.start) for one in recent],
                }
        return self._summary | {
            "ongoing": [one.to_record() for one in self._desk.recorder.ongoing.values()],
            "unsaved": [one.to_record() for one in self._desk.outbox.unsaved()[-RECENT:]],
            "problems": list(self._desk.problems().values()),
        }

    def newest(
        self,
        camera: str | None = None,
        activity: str | None = None,
        review: Literal["right", "wrong", "none"] | None = None,
        before: datetime | None = None,
        before_id: str = "",
        limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    ) -> list[Alarm]:
        if before and not before.tzinfo:
            before = before.replace(tzinfo=timezone.utc)
        return self._store.newest(
            camera=camera,
            activity=activity,
            review=review,
            before=(utc(before), before_id) if before else None,
            limit=limit,
        )

    def names(self) -> dict[str, list[str]]:
        """Those that the list can be narrowed to, cameras of the past among them."""
        return {column: self._store.distinct(column) for column in ("camera", "activity")}

    def get(self, id: str) -> Alarm:
        if not (alarm := self._store.get(id)):
            raise HTTPException(404, "The store has no such alarm.")
        return alarm

    def review(self, id: str, verdict: Verdict) -> Alarm:
        alarm, review, actual = self.get(id), verdict.review, verdict.actual
        if actual not in (None, alarm.activity, *self._monitor.spec.activities):
            raise HTTPException(422, "The model has no such activity.")
        if review and actual and (review == "right") != (actual == alarm.activity):
            raise HTTPException(422, "An alarm is right if it was its own activity, else wrong.")
        self._store.review(id, review, actual or self._desk.opposite(alarm))
        return self.get(id)

    def media(self, id: str, kind: Literal["snapshot", "clip"]) -> Response:
        name = getattr(self.get(id), kind)
        if not name or not (self._store.folder / name).is_file():
            raise HTTPException(404, f"The alarm has no {kind}.")
        return FileResponse(self._store.folder / name)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        def family(name: str, meaning: str, label: str, values: dict[str, int]) -> Any:
            gauge = GaugeMetricFamily(f"groupact_{name}", meaning, labels=[label])
            for key, value in values.items():
                gauge.add_metric([key], value)
            return gauge

        desk, problems = self._desk, self._desk.problems()
        cameras = [one.camera for one in desk.recorder.ongoing.values()]
        ongoing = {name: cameras.count(name) for name in desk.site.cameras}
        yield family("alarms_ongoing", "Alarms that have not ended", "source", ongoing)
        parts = {part: int(part in problems) for part in ("site", "store", *CHANNELS)}
        yield family("problem", "Whether this part is failing", "part", parts)
        with suppress(GroupactError):
            waiting = {kind: self._store.count_messages(kind) for kind in desk.outbox.couriers}
            yield family("outbox_messages", "Messages not yet delivered", "channel", waiting)
