"""How well the scenes that are found match the sources that tables of clips name.

python benchmarks/scenes.py DATA...
"""

from pathlib import Path

import numpy as np
import typer

from groupact.cli.tables import print_table
from groupact.train.data.layouts import read_dataset
from groupact.train.data.scenes import scene_numbers


def row(data: Path) -> tuple[object, ...]:
    sources = {clip.source: clip.origin for clip in read_dataset(data).clips}
    named, found = np.array([*sources.values()]), np.array(scene_numbers([*sources]))
    first, second = np.triu_indices(len(named), 1)
    is_one, is_joined = named[first] == named[second], found[first] == found[second]
    shares = (f"{is_joined[pairs].mean():.2%}" for pairs in (is_one, ~is_one))
    return data.name, len(named), len(set(named)), len(set(found)), *shares


def main(data: list[Path]) -> None:
    header = ("Data", "Clips", "Sources", "Scenes", "Pairs kept together", "Other pairs joined")
    print_table(header, map(row, data))


if __name__ == "__main__":
    typer.run(main)
