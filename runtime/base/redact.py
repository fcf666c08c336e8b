"""Addresses without their passwords, for logs, records and pages."""

import re

_KEY = r"(?:pass(?:wo?r?d|phrase)?|pwd|pas|pw|token|secret|key|auth|sig(?:nature)?)"
_PATTERNS = (
    # To the last @, since people paste passwords that hold @, / and # without escaping them.
    (re.compile(r"(\b[a-z][a-z0-9+]+:/+)(?:(?! ! ).)*@", re.IGNORECASE), r"\1"),
    (re.compile(r"^[^\s/:@]+:\S*@"), ""),
    (re.compile(rf"({_KEY}=)(?:\"[^\"]*\"|'[^']*'|[^&\s]*)", re.IGNORECASE), r"\1***"),
)


def redact(address: str) -> str:
    for pattern, replacement in _PATTERNS:
        address = pattern.sub(replacement, address)
    return address
