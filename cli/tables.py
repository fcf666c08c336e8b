"""Reports as tables."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for position, title in enumerate(header):
        table.add_column(title, justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    Console(markup=False, emoji=False, highlight=False).print(table)  # labels are users' text


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def interval(estimate: Sequence[float], sign: str = "") -> str:
    value, low, high = (f"{100 * share:{sign}.1f}" for share in estimate)
    return f"{value} ({low} to {high})"


def print_metrics(report: dict[str, Any]) -> None:
    missing = f"; {report['missing_clips']} more lack frames" if report["missing_clips"] else ""
    empty = report["clips_without_people"]
    missing += f"; {empty} show nobody and count as mistakes" if empty else ""
    print(f"{report['clips']} clips ({report['split']}){missing}")
    print_table(
        ("Branch", "MCA", "MPCA", "Actions"),
        (
            (name, *(percent(one[key]) for key in ("mca", "mpca", "action_accuracy")))
            for name, one in (report["branches"] | {"fused": report}).items()
        ),
    )
    print_table(
        ("Activity", "Clips", "Precision", "Recall", "F1"),
        (
            (name, one["clips"], *(percent(one[key]) for key in ("precision", "recall", "f1")))
            for name, one in report["classes"].items()
            if one["clips"]
        ),
    )
