"""HLS over https. FFmpeg does not pass its TLS options on to the segments, so we fetch them."""

import io
import logging

import httpx

from ..base.address import Address
from .tls import tls_context

log = logging.getLogger(__name__)


class Fetcher:
    """Stands in for FFmpeg's opening of each playlist, key and segment."""

    def __init__(self, address: Address, seconds: float) -> None:
        logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs every whole address
        self._address = address
        self._client = httpx.Client(
            verify=tls_context(),
            timeout=seconds,
            follow_redirects=True,
            limits=httpx.Limits(max_keepalive_connections=0),  # so there is nothing to close
        )

    def locate(self) -> str | None:
        """Where the playlist is, after any redirection. None if it cannot be had."""
        reply = self._get(self._address.url, {})
        return reply and str(reply.url)

    def __call__(self, url: str, _flags: int, options: dict[str, str]) -> io.BytesIO:
        start, end = options.get("offset", "0"), int(options.get("end_offset", 0))
        if reply := self._get(url, {"Range": f"bytes={start}-{end - 1}"} if end else {}):
            return io.BytesIO(reply.content)
        log.warning("%s: a part cannot be fetched, and is passed over.", self._address.name)
        return io.BytesIO()

    def _get(self, url: str, headers: dict[str, str]) -> httpx.Response | None:
        try:
            return self._client.get(url, headers=headers).raise_for_status()
        except (httpx.HTTPError, httpx.InvalidURL):
            return None
