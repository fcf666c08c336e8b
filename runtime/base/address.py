"""Addresses of cameras and brokers: where to connect, and a name that is safe to show."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote, unquote

from .errors import GroupactError

HIDDEN = "***"
_SCHEME = re.compile(r"([a-z][a-z0-9+]*)://", re.IGNORECASE)
_HOST = re.compile(r"(\[[0-9a-fA-F:.]+(?:%\w+)?\]|[\w.-]*)(?::(\d{1,5}))?(?=[/?]|\Z)")
_LOGIN_WORD = r"(?:use?r(?:name)?|login\w*|admin|pass\w*|pwd?|pas|token|secret|key|auth|sig\w*)"
_LOGIN_FIELD = re.compile(rf"(?:{_LOGIN_WORD}|streamid|[?&][up])=", re.IGNORECASE)
_CHANNEL = re.compile(
    r"(?<![a-z])(?:(?:channel|chn?|subtype|stream|camera|profile)=(?:\d{1,3}|main|sub)(?![a-z\d])"
    r"|src=[\w-]+(?=&|\Z))",
    re.IGNORECASE,
)


@dataclass(frozen=True, repr=False)
class Address:
    """Only `url`, `user`, `password` and `tail` can hold a secret. Printing gives `name`."""

    scheme: str
    host: str  # without the brackets of IPv6
    port: int | None
    user: str  # decoded, as is the password
    password: str
    tail: str  # the path and query, as typed

    @property
    def origin(self) -> str:
        """The name of an address whose whole path is a secret, as a webhook's is."""
        return f"{self.scheme}://{self._place}"

    @property
    def url(self) -> str:
        """Encoded so that every library finds the same host and login in it."""
        login = f"{_encode(self.user)}:{_encode(self.password)}@"
        return (
            f"{self.scheme}://{login if self.user or self.password else ''}{self._place}{self.tail}"
        )

    @property
    def name(self) -> str:
        """The host, the path for as long as it is plain words, and the channel."""
        shown: list[str] = []
        segments = self.tail.partition("?")[0].split("/")[1:]
        for segment in segments:
            is_stream_key = self.scheme.startswith("rtmp") and shown
            follows_login = shown and re.fullmatch(_LOGIN_WORD, shown[-1], re.IGNORECASE)
            is_password = self.password and self.password in unquote(segment)
            if is_stream_key or follows_login or is_password or not _is_words(segment):
                shown.append(HIDDEN)
                break
            shown.append(segment)
        channel = [one for one in _CHANNEL.findall(self.tail) if _is_words(one.partition("=")[2])]
        query = f"?{'&'.join(channel)}" if channel else ""
        return "/".join([self.origin, *shown]) + query

    @property
    def _place(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"

    def __repr__(self) -> str:
        return self.name


def parse_address(text: str, default_scheme: str = "") -> Address:
    """A login may hold raw `@`, `#`, `/` or `?`, unless that leaves two ways to read the host."""
    found = _SCHEME.match(text := text.strip())
    scheme, rest = (found[1].lower(), text[found.end() :]) if found else (default_scheme, text)
    starts = _host_starts(rest)
    if not scheme or len(starts) != 1:
        raise GroupactError(
            f"{scheme + '://' if scheme else ''}{HIDDEN}: the host of this address is not clear. "
            "Give SCHEME://[USER:PASSWORD@]HOST[:PORT][/PATH], and write @, / and ? in a password "
            "as %40, %2F and %3F, and @ in a path as %40."
        )
    place = _HOST.match(rest, starts[0])
    assert place
    user, _, password = rest[: max(starts[0] - 1, 0)].partition(":")
    tail = rest[place.end() :]
    if scheme.startswith("http") and (login := _LOGIN_FIELD.search(tail)):
        tail = tail[: login.end()] + tail[login.end() :].replace("#", "%23")  # or it is never sent
    port = int(place[2]) if place[2] else None
    return Address(scheme, place[1].strip("[]"), port, _decode(user), _decode(password), tail)


def fill_address(template: str, values: Mapping[str, str]) -> str:
    """Put in each `${NAME}`, encoded where it may be a secret. A missing name is a KeyError."""

    def value(found: re.Match[str]) -> str:
        before, after = template[: found.start()], template[found.end() :]
        in_login = re.search(r"(^|://)[^/?\s]*\Z", before) and re.match(r"[^/?\s]*@", after)
        in_query = re.match(r"(?i)(https?|srt)://.*\?", before)
        if in_login or in_query:
            return _encode(values[found[1]])
        in_path = re.match(r"(?i)https?://.*/", before)
        return _encode(values[found[1]], safe="/:=+,") if in_path else values[found[1]]

    return re.sub(r"\$\{(\w+)\}", value, template)


def safe_name(text: str) -> str:
    """For text that may be a file's path, an address, or a mistyped address."""
    if not re.search(r"[:=]", text) or (re.fullmatch(r"[^=@]*", text) and ":/" not in text):
        return text
    scheme = re.match(r"(?:([a-z]+):/+)?", text, re.IGNORECASE)
    assert scheme
    try:
        name = parse_address(f"{scheme[1] or 'any'}://{text[scheme.end() :]}").name
    except GroupactError:
        return scheme[0].lower() + HIDDEN
    return scheme[0].lower() + name.partition("://")[2]


def _host_starts(rest: str) -> list[int]:
    """Every place at which the host could begin."""

    def is_host(start: int) -> bool:
        place = _HOST.match(rest, start)
        return bool(place and (place[1] or (not start and place[2])) and int(place[2] or 0) < 2**16)

    authority = re.split(r"[/?]", rest, maxsplit=1)[0]
    standard = authority.rfind("@") + 1
    later = [at.end() for at in re.finditer("@", rest) if at.end() > len(authority)]
    # An @ after `password=` is part of that field, and one with no colon before it ends no login.
    field = _LOGIN_FIELD.search(rest, len(authority))
    later = [at for at in later if ":" in rest[:at] and not (field and field.end() < at)]
    return [start for start in (standard, *later) if is_host(start)]


def _is_words(segment: str) -> bool:
    """`h264Preview_01_main` is, and a random token or a `name=value` field is not."""
    pieces = re.split(r"[-_. ]|%20", segment.removesuffix(".m3u8"))
    is_short = len(segment) < 32 or "." in segment
    return is_short and all(
        re.fullmatch(r"[^\W_]{0,15}", piece)
        and len(re.findall(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[^\dA-Z]+", piece)) <= 3
        for piece in pieces
    )


def _encode(text: str, safe: str = "") -> str:
    return quote(text, safe=safe, errors="surrogateescape")


def _decode(text: str) -> str:
    return unquote(text, errors="surrogateescape")
