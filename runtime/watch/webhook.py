"""Alarms to a web address, as JSON."""

import json
import logging

import httpx

from ..base.address import parse_address
from ..base.errors import GroupactError
from .outbox import Refused, Unreachable

TIMEOUT_SECONDS = 10


class Webhook:
    def __init__(self, address: str) -> None:
        place = parse_address(address)
        self.name = place.origin  # the rest is often a token
        try:
            self._url = httpx.URL(place.url)
            if place.scheme not in ("http", "https") or not place.host:
                raise ValueError
        except (httpx.InvalidURL, ValueError):
            raise GroupactError(
                f"{self.name}: is not a webhook's address. Give https://HOST/PATH."
            ) from None
        logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs every whole address
        self._client = httpx.Client(timeout=TIMEOUT_SECONDS)

    def send(self, message: str) -> None:
        key = json.loads(message)["message"]
        headers = {"Content-Type": "application/json", "Idempotency-Key": key}
        try:
            with self._client.stream("POST", self._url, content=message, headers=headers) as reply:
                status = reply.status_code
        except httpx.TimeoutException:
            raise Unreachable("no answer in time") from None
        except (httpx.HTTPError, RuntimeError) as error:  # the latter once it is closed
            cause = str(error) if isinstance(error, httpx.ConnectError) else "connection lost"
            raise Unreachable(cause) from None
        if not reply.is_success:
            is_away = status in (408, 429, 502, 503, 504)
            raise (Unreachable if is_away else Refused)(f"it answers {status}")

    def close(self) -> None:
        self._client.close()
