"""What the commands print with: tables, figures, and the command that comes next."""

import shlex
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

LOG_WIDTH = 1000  # a log has no edge, so nothing in it is folded


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for position, title in enumerate(header):
        table.add_column(title, justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    console = Console(markup=False, emoji=False, highlight=False)  # labels are users' text
    if not console.is_terminal:
        console.width = LOG_WIDTH
    console.print(table)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def counted(number: float, noun: str) -> str:
    return f"{number:.15g} {noun}{'' if number == 1 else 's'}"


def interval(estimate: Sequence[float], sign: str = "") -> str:
    value, low, high = (f"{100 * share:{sign}.1f}" for share in estimate)
    return f"{value} ({low} to {high})"


def command(*words: object) -> str:
    """Ready to be pasted into a shell."""
    return f"`{shlex.join(['groupact', *map(str, words)])}`"
