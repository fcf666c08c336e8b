"""Progress bars, on standard error and only where it is a terminal."""

import sys
from collections.abc import Generator, Iterable
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

Item = TypeVar("Item")

console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


def track(
    items: Iterable[Item], task: str, total: int | None = None
) -> Generator[Item, None, None]:
    """Yield `items` under a bar that goes away at the end."""
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=sys.stdout.isatty(),  # piped records must stay on standard output
    ) as progress:
        yield from progress.track(items, total=total, description=task)
