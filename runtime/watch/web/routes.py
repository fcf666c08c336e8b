"""What the server answers."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ...base.errors import GroupactError
from ...sources.video import VideoFile
from ..picture import jpeg
from .feed import Feed
from .monitor import WELL, Monitor

if TYPE_CHECKING:
    from ..desk import Desk

PAGE = Path(__file__).parent / "page"


class AsciiJson(JSONResponse):
    """A file's name may be bytes that UTF-8 cannot carry."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


def application(monitor: Monitor, desk: "Desk | None") -> FastAPI:
    app = FastAPI(openapi_url=None)
    alarms = None
    if desk:
        from .alarm_routes import AlarmRoutes

        alarms = AlarmRoutes(desk, monitor)
        app.include_router(alarms.router)

    def feed_of(source: str) -> Feed:
        if not (feed := monitor.feeds.get(source)):
            raise HTTPException(404, "No such source.")
        return feed

    @app.exception_handler(GroupactError)
    def unavailable(_request: Request, error: GroupactError) -> Response:
        return AsciiJson({"detail": str(error)}, 503)

    @app.get("/state")
    def state(focus: str | None = None) -> Response:
        monitor.asked_at = time.monotonic()
        return AsciiJson(monitor.state(focus) | {"alarms": alarms.state() if alarms else None})

    @app.api_route("/healthz", methods=["GET", "HEAD"])
    def health() -> Response:
        health = monitor.health()
        if desk and "store" in desk.problems():
            health["(store)"] = "failed"
        return AsciiJson(health, 200 if {*health.values()} <= WELL else 503)

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(monitor.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/picture.jpg")
    def picture(
        source: str,
        width: Annotated[int, Query(ge=160, le=4096)] = 640,
        at: Annotated[float | None, Query(ge=0, le=1e9)] = None,
    ) -> Response:
        """The last key frame, or a recording's frame `at` so many seconds."""
        feed = feed_of(source)
        if at is None:
            content = feed.picture(width)
        else:
            frames = feed.recording.frames_from(at) if feed.recording else ()
            content = next((jpeg(one.pixels, width) for one in frames if one.time >= at), None)
        if not content:
            raise HTTPException(404, "No picture yet.")
        return Response(content, media_type="image/jpeg")

    @app.get("/recording")
    def recording(source: str) -> Response:
        if not isinstance(video := feed_of(source).recording, VideoFile):
            raise HTTPException(404, "That source is no video file.")
        return FileResponse(video.path, media_type="video/mp4")

    app.mount("/", StaticFiles(directory=PAGE, html=True))
    return app
