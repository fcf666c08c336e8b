"""Labelled clips, whatever layout they were read from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from ..runtime.errors import GroupactError
from ..runtime.people.actors import Cast, People, choose_actors
from ..runtime.settings import InputSettings
from ..runtime.sources import open_source
from ..runtime.windows import Window, Windower

Split = Literal["train", "validation", "test"]
SIDES = {"l": "r", "r": "l", "left": "right", "right": "left"}


@dataclass(frozen=True, eq=False)
class Clip:
    source: Path  # a video or a folder of images
    key: int  # the labelled frame's index in the source
    activity: str
    people: People
    actions: tuple[str, ...]  # one for each person, or none
    split: Split
    place: str  # the file and line that labelled it

    def window(self, settings: InputSettings) -> Window:
        """The frames that the runtime would take for this key frame."""
        source = open_source(self.source)
        key = next(islice(source.frames(), self.key, None))
        return next(Windower(settings, hop=1, start=key.time).cut(source.frames()))

    def cast(self, window: Window, settings: InputSettings) -> Cast:
        width, height = window.key.size
        cast = choose_actors(self.people, width, height, settings.actors)
        if not cast.actors:
            raise GroupactError(
                f"{self.place}: no box lies in the {width}×{height} picture. "
                "Give boxes in the pixels of these frames."
            )
        return cast


@dataclass(frozen=True)
class Dataset:
    root: Path
    activities: tuple[str, ...]
    actions: tuple[str, ...]
    clips: tuple[Clip, ...]
    missing: tuple[Clip, ...]  # labelled, but their frames are not there

    def split(self, *splits: str) -> list[Clip]:
        return [clip for clip in self.clips if clip.split in splits]


def label_key(label: str) -> str:
    """What two spellings of one label have in common."""
    return re.sub(r"[\s_-]+", "_", label.strip().casefold())


def mirrored_labels(labels: Sequence[str]) -> list[int]:
    """For each label, the index of what a mirror makes of it: `l_set` becomes `r_set`.

    A sided label with no counterpart gets -1, as its mirror image belongs to no class.
    """
    keys = [label_key(label) for label in labels]
    swapped = ["_".join(SIDES.get(word, word) for word in key.split("_")) for key in keys]
    return [keys.index(key) if key in keys else -1 for key in swapped]
