"""Recognising a data set's layout from its folder."""

from pathlib import Path

from ...runtime.base.errors import GroupactError
from . import collective, own, volleyball
from .clips import Dataset

TABLE_SUFFIXES = (".csv", ".tsv")


def read_dataset(data: Path) -> Dataset:
    """Everything that could be read, with the faults listed. See `Dataset.checked`."""
    if not data.exists():
        raise GroupactError(f"{data}: no such folder or table. See docs/data.md for the layouts.")
    if data.is_file():
        found = own.read_listed(data)
    elif volleyball.annotation_files(data):
        found = volleyball.read_volleyball(data)
    elif collective.annotation_files(data):
        found = collective.read_collective(data)
    elif table := table_in(data):
        found = own.read_listed(table)
    else:
        found = own.read_folders(data)
    if not (found.clips or found.missing or found.problems):
        raise GroupactError(f"{data}: holds no labelled clips. See docs/data.md for the layouts.")
    return found


def table_in(folder: Path) -> Path | None:
    tables = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in TABLE_SUFFIXES
        and ".actions" not in path.suffixes
        and path.name[0] not in ".~"
    ]
    tables = [path for path in tables if path.stem.lower() == "clips"] or tables
    if len(tables) > 1:
        raise GroupactError(
            f"{folder}: has several tables. Name the one that lists the clips, such as {tables[0]}."
        )
    return tables[0] if tables else None
