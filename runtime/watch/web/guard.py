"""Who may ask what of the server."""

import base64
import hmac
import ipaddress
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PASSWORD_VARIABLE = "GROUPACT_PASSWORD"
NEEDS_PASSWORD = (
    "Beyond this machine, the page needs a password. "
    f"Set {PASSWORD_VARIABLE}, or `password` in a site file."
)
PUBLIC = ("/healthz", "/metrics")
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, is_local: bool, password: Callable[[], str | None]) -> None:
        self._app, self._is_local, self._password = app, is_local, password

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        answer = self._refusal(scope["method"], scope["path"], Headers(scope=scope)) or self._app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, method: str, path: str, headers: Headers) -> Response | None:
        password = self._password()
        # Any web site can point a name of its own at 127.0.0.1 and read the camera through it.
        if self._is_local and not password and not is_loopback(headers.get("host", "localhost")):
            return PlainTextResponse("Use localhost, or set a password.", 403)
        if method not in ("GET", "HEAD") and _is_cross_site(headers):
            return PlainTextResponse("Another site may change nothing here.", 403)
        if path in PUBLIC or (self._is_local and not password):
            return None
        if not password:
            return PlainTextResponse(NEEDS_PASSWORD, 403)
        if not hmac.compare_digest(_given(headers), password.encode(errors="surrogateescape")):
            challenge = {"WWW-Authenticate": 'Basic realm="groupact", charset="UTF-8"'}
            return PlainTextResponse("Give the password, with any user name.", 401, challenge)
        return None


def _given(headers: Headers) -> bytes:
    try:
        login = base64.b64decode(headers.get("authorization", "").partition(" ")[2])
    except ValueError:
        return b""
    return login.partition(b":")[2]


def _is_cross_site(headers: Headers) -> bool:
    """Browsers send one of these headers with every change, and scripts cannot forge them."""
    if site := headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


def is_loopback(host: str) -> bool:
    try:
        name = host if host == "::1" else urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
