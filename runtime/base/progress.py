"""Progress on standard error: a bar on a terminal, and now and then a line in a log."""

import logging
import sys
import time
from collections.abc import Generator, Iterable, Sized
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

log = logging.getLogger(__name__)

Item = TypeVar("Item")
LINE_SECONDS = 10.0  # between two lines of one task

console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


def track(
    items: Iterable[Item], task: str, total: int | None = None
) -> Generator[Item, None, None]:
    """Yield `items` under a bar that goes away at the end."""
    if not console.is_terminal:
        yield from _logged(
            items, task, len(items) if not total and isinstance(items, Sized) else total
        )
        return
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # piped records must stay on standard output
    ) as progress:
        yield from progress.track(items, total=total, description=task)


def _logged(items: Iterable[Item], task: str, total: int | None) -> Generator[Item, None, None]:
    """Work that is over soon says nothing."""
    started = said = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - said < LINE_SECONDS:
            continue
        said = now
        if total and done <= total:
            left = timedelta(seconds=round((now - started) * (total - done) / done))
            log.info("%s: %d of %d, about %s to go.", task, done, total, left)
        else:
            log.info("%s: %d so far.", task, done)
