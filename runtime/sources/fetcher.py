"""What FFmpeg cannot fetch itself: an MP4 that needs seeking from a server that has none, and HLS
over https, to whose segments it does not pass its TLS options on.
"""

import io
import logging
import tempfile
from typing import IO

import httpx

from ..base.address import Address
from ..base.errors import GroupactError
from .tls import tls_context

log = logging.getLogger(__name__)


class Fetcher:
    def __init__(self, address: Address, seconds: float) -> None:
        logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs every whole address
        self._address = address
        self._client = httpx.Client(
            verify=tls_context(),
            timeout=seconds,
            follow_redirects=True,
            limits=httpx.Limits(max_keepalive_connections=0),  # so there is nothing to close
        )

    def download(self) -> IO[bytes]:
        """To a file that has no name, so that not even a kill leaves it behind."""
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            with self._client.stream("GET", self._address.url) as reply:
                copy.writelines(reply.raise_for_status().iter_bytes())
            copy.flush()
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            copy.close()
            cause = error.strerror if isinstance(error, OSError) else type(error).__name__
            raise GroupactError(
                f"{self._address.name}: cannot be downloaded ({cause}). Give a copy of it."
            ) from None
        return copy

    def locate(self) -> str | None:
        """Where the playlist is, after any redirection. None if it cannot be had."""
        reply = self._get(self._address.url, {})
        return str(reply.url) if reply else None

    def __call__(self, url: str, _flags: int, options: dict[str, str]) -> io.BytesIO:
        """Stands in for FFmpeg's opening of each playlist, key and segment."""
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
