"""The page, /metrics and /healthz over HTTP, on a thread of their own."""

import logging
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import uvicorn

from ...base.errors import GroupactError
from .guard import NEEDS_PASSWORD, PASSWORD_VARIABLE, Guard, is_loopback
from .monitor import Monitor
from .routes import application

if TYPE_CHECKING:
    from ..desk import Desk

log = logging.getLogger(__name__)

FAREWELL_SECONDS = 0.8  # in which an open page takes a run's last state and picture


@contextmanager
def serving(monitor: Monitor, address: str, desk: "Desk | None" = None) -> Iterator[None]:
    """`address` is PORT, which listens on loopback, or HOST:PORT. `desk` adds a site's alarms."""
    host, _, port = address.rpartition(":")
    host = host.strip("[]") or "127.0.0.1"
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, int(port)), family=family)
    except (OSError, ValueError, OverflowError) as error:
        raise GroupactError(
            f"Cannot listen on {address} ({error}). Give a free PORT or HOST:PORT."
        ) from error
    # asyncio sets this only on sockets of its own making. Without it, each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def password() -> str | None:
        own = desk and desk.site.password
        return own.get_secret_value() if own else os.environ.get(PASSWORD_VARIABLE)

    is_local = is_loopback(listener.getsockname()[0])
    if not is_local and not password():
        log.warning("%s Only /metrics and /healthz are served.", NEEDS_PASSWORD)
    config = uvicorn.Config(
        Guard(application(monitor, desk), is_local, password),
        log_config=None,
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(
        target=server.run, args=([listener],), name="groupact-web", daemon=True
    )
    with listener:
        thread.start()
        shown = f"[{host}]" if ":" in host else host
        log.info("Serving http://%s:%d", shown, listener.getsockname()[1])
        try:
            yield
        finally:
            has_ended = {*monitor.health().values()} <= {"finished", "failed"}
            if has_ended and time.monotonic() - monitor.asked_at < 2:
                time.sleep(FAREWELL_SECONDS)
            server.should_exit = True
            thread.join(2)
