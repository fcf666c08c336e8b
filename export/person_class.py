"""Which of a detector's classes are people."""

import re
from collections.abc import Mapping

from ..runtime.base.errors import GroupactError

PEOPLE = {"person", "persons", "people", "pedestrian", "pedestrians", "human", "player", "players"}
PLACEHOLDER = re.compile(r"(class|label)?_?\d+")  # what libraries write where they have no name
PERSON_AMONG = {1: 0, 20: 14, 80: 0, 91: 1}  # alone, in Pascal VOC, and in COCO's two numberings


def person_classes(names: Mapping[int, str], count: int) -> list[int]:
    """By their names or, where there are none, by the data set that has `count` classes."""
    plain = {number: name.strip().lower() for number, name in names.items()}
    if found := [number for number, name in plain.items() if name in PEOPLE]:
        return found
    if not all(map(PLACEHOLDER.fullmatch, plain.values())):
        some = ", ".join(list(names.values())[:8]) + (", ..." if len(names) > 8 else "")
        raise GroupactError(
            f"has no class named person, only {some}. Choose a detector that finds people."
        )
    if count not in PERSON_AMONG:
        raise GroupactError(
            "does not name its classes, and they are not COCO's, so the person class is unknown. "
            "Add their names to the file, as docs/detectors.md shows."
        )
    return [PERSON_AMONG[count]]
