"""The live page, /metrics and /healthz over HTTP."""

import ipaddress
import json
import logging
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ...base.errors import GroupactError
from .monitor import Monitor

log = logging.getLogger(__name__)

PAGE = Path(__file__).parent / "page"
FILES = {
    "/": ("index.html", "text/html; charset=utf-8"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
Reply = tuple[HTTPStatus, str, bytes]


def route(monitor: Monitor, path: str) -> Reply:
    if path in FILES:
        return HTTPStatus.OK, FILES[path][1], (PAGE / FILES[path][0]).read_bytes()
    if path == "/state":
        return HTTPStatus.OK, "application/json", json.dumps(monitor.state()).encode()
    if path == "/metrics":
        return HTTPStatus.OK, CONTENT_TYPE_LATEST, generate_latest(monitor.registry)
    if path == "/healthz":
        health = monitor.health()
        is_well = {*health.values()} <= {"running", "finished"}
        status = HTTPStatus.OK if is_well else HTTPStatus.SERVICE_UNAVAILABLE
        return status, "application/json", json.dumps(health).encode()
    position = re.fullmatch(r"/picture/(\d{1,4})\.jpg", path)
    if position and (picture := monitor.picture(int(position[1]))):
        return HTTPStatus.OK, "image/jpeg", picture
    return HTTPStatus.NOT_FOUND, "text/plain", b"Not found"


@contextmanager
def serving(monitor: Monitor, address: str) -> Iterator[None]:
    """`address` is PORT, which listens on loopback, or HOST:PORT."""
    host, _, port = address.rpartition(":")
    host = host.strip("[]") or "127.0.0.1"

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        block_on_close = False

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            # Any web site can point a name of its own at 127.0.0.1 and read the camera through it.
            if _is_loopback(host) and not _is_loopback(self.headers.get("Host", "localhost")):
                status, kind, body = HTTPStatus.FORBIDDEN, "text/plain", b"Use localhost"
            else:
                status, kind, body = route(monitor, self.path.partition("?")[0])
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(body)))
                self.send_header("Cache-Control", "no-store")
                self.send_header(
                    "Content-Security-Policy", "default-src 'self'; img-src 'self' data:"
                )
                self.send_header("Cross-Origin-Resource-Policy", "same-origin")
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *arguments: object) -> None:
            pass

    try:
        server = Server((host, int(port)), Handler)
    except (OSError, ValueError, OverflowError) as error:
        raise GroupactError(
            f"Cannot listen on {address} ({error}). Give a free PORT or HOST:PORT."
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        log.info("Serving http://%s:%d", f"[{host}]" if ":" in host else host, server.server_port)
        try:
            yield
        finally:
            server.shutdown()


def _is_loopback(host: str) -> bool:
    try:
        name = host if host == "::1" else urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
