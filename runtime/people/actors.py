"""Box geometry: from people in a picture to a model's fixed actor slots."""

from dataclasses import dataclass

import numpy as np

from ..frames.people import People
from .detector import areas


@dataclass(frozen=True, eq=False)
class Slots:
    """The networks' view: float32 `[slots, 4]` corners from 0 to 1, and a `[slots]` 0/1 mask."""

    boxes: np.ndarray
    mask: np.ndarray
    motion: np.ndarray  # [slots, 2]: each centre's velocity, in pictures a second

    @classmethod
    def holding(cls, boxes: np.ndarray, count: int, motion: np.ndarray | None = None) -> "Slots":
        padded = np.zeros((count, 4), np.float32)
        padded[: len(boxes)] = boxes
        moving = np.zeros((count, 2), np.float32)
        moving[: len(boxes)] = 0 if motion is None else motion
        return cls(padded, (np.arange(count) < len(boxes)).astype(np.float32), moving)


@dataclass(frozen=True, eq=False)
class Actors:
    """The people chosen as actors, in slot order."""

    people: People
    chosen: np.ndarray  # each actor's position among the people offered
    slots: Slots
    left_out: int  # in view, but there was no slot
    outside: int  # not in the picture at all


def group_actors(members: People) -> Actors:
    """For a group's crop, which as a whole fills the one slot."""
    return Actors(members, np.zeros(1, int), Slots.holding(np.array([[0, 0, 1, 1]]), 1), 0, 0)


def choose_actors(people: People, width: int, height: int, slots: int, spare: int = 0) -> Actors:
    """Cut boxes to the picture, and keep the largest if there are more people than slots.

    The last `spare` slots stay empty.
    """
    limits = np.array([width, height, width, height])
    boxes = people.boxes.clip(0, limits)
    sizes = areas(boxes)
    in_view = int((sizes > 0).sum())
    # Position breaks ties, so that the order in which people are listed never matters.
    ranked = np.lexsort((*boxes.T, -sizes))
    chosen = np.sort(ranked[: min(in_view, slots - spare)])
    motion = None if people.velocities is None else people.velocities[chosen] / limits[:2]
    return Actors(
        people=People(boxes[chosen], people.ids[chosen]),
        chosen=chosen,
        slots=Slots.holding(boxes[chosen] / limits, slots, motion),
        left_out=in_view - len(chosen),
        outside=len(people) - in_view,
    )
