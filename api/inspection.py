"""Looking a data set over before any training."""

from pathlib import Path
from typing import NamedTuple

from ..train.data.clips import Dataset
from ..train.data.layouts import read_dataset
from ..train.inspection import class_counts, draw_sample, examine, labelled_boxes
from ..train.plots import check_name
from ..train.recipe import load_recipe


class Inspection(NamedTuple):
    counts: dict[str, list[int]]  # each activity's training, validation and test clips
    sources: int
    boxes: int
    data: Dataset  # with its sound clips, its `problems`, and what is `missing` or `left_out`


def inspect(
    data: str | Path, *, sheet: str | Path | None = None, recipe: str | Path | None = None
) -> Inspection:
    """Open every clip and list every fault. `recipe`'s detector finds the people for `sheet`."""
    finder = None
    if sheet:
        check_name(Path(sheet))
    if recipe:
        from ..export.detector import detecting

        finder = detecting(load_recipe(recipe).detector)
    found = read_dataset(Path(data))
    sources = len({clip.origin for clip in (*found.clips, *found.missing)})
    examined = examine(found)
    if sheet and examined.clips:
        draw_sample(examined, finder, Path(sheet))
    return Inspection(class_counts(found), sources, labelled_boxes(found), examined)
