"""Which of this machine's fonts can write a label."""

import logging
import subprocess
from functools import cache
from pathlib import Path

log = logging.getLogger(__name__)


def font_for(text: str) -> Path | None:
    """None for ASCII, which any built-in font has, and where no font has all the letters."""
    return _font_with(frozenset(ord(c) for c in text if not c.isascii() and c.isprintable()))


@cache
def _font_with(letters: frozenset[int]) -> Path | None:
    if not letters:
        return None
    wanted = "charset=41 " + " ".join(f"{letter:x}" for letter in sorted(letters))
    # fc-match ranks fonts but always gives one, and fc-list gives those that really fit.
    fitting = set(_ask("fc-list", f":outline=true:{wanted}"))
    ranked = _ask("fc-match", "--all", f"sans-serif:{wanted}")
    if best := next((file for file in ranked if file in fitting), None):
        return Path(best)
    log.warning(
        "No font here has the letters %s. Install fontconfig and one that has, such as fonts-noto.",
        "".join(map(chr, sorted(letters))),
    )
    return None


def _ask(*command: str) -> list[str]:
    try:
        said = subprocess.run([command[0], "--format=%{file}\n", *command[1:]], capture_output=True)
    except OSError:
        return []
    return said.stdout.decode(errors="surrogateescape").splitlines()
