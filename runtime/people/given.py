"""People that the caller supplies."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from threading import Event

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import GroupactError
from ..base.limits import check_people
from ..frames.frame import Frame
from ..frames.notices import Notice
from ..frames.people import NO_ID, NOBODY, People
from ..sources import Source
from ..sources.images import ImageFolder
from .mot import read_mot


def with_boxes(source: Source, boxes: Path, stopping: Event) -> Iterator[Frame | Notice]:
    """The source's frames, each with its people from a MOT file, which is read at once."""
    people = read_mot(boxes)

    def frames() -> Iterator[Frame | Notice]:
        count = 0
        for frame in source.read(stopping):
            if isinstance(frame, Frame):
                frame.people = people.get(frame.index, NOBODY)
                count += 1
            yield frame
        if min(people) >= count and not source.is_live:
            raise GroupactError(
                f"{boxes}: its first box is in frame {min(people) + 1}, but {source.name} has only "
                f"{count} frames. Give the boxes of this video, with frames counted from 1."
            )

    return frames()


def with_groups(photos: ImageFolder, groups: Mapping[Path, People], table: Path) -> Iterator[Frame]:
    """Each photo with the group boxes that the table gives it."""
    found = [groups.get(path.resolve(), NOBODY) for path in photos.paths]
    if not any(found):
        raise GroupactError(
            f"{table}: names no picture of {photos.name}. Its paths start from the table's folder."
        )
    for frame, boxes in zip(photos.frames(), found, strict=True):
        frame.people = boxes
        yield frame


def as_people(boxes: ArrayLike, ids: ArrayLike | None) -> People:
    """A checked copy of a caller's boxes and ids."""
    try:
        corners = np.array(boxes, np.float64)
        corners = corners if corners.size else NOBODY.boxes
        numbers = np.full(len(corners), NO_ID) if ids is None else np.array(ids, np.int64)
    except (TypeError, ValueError) as error:
        raise GroupactError(f"Boxes and ids must be arrays of numbers: {error}") from error
    if corners.shape[1:] != (4,) or numbers.shape != corners.shape[:1]:
        raise GroupactError(
            f"Boxes must be N×4 and ids N, not {corners.shape} and {numbers.shape}."
        )
    if not np.isfinite(corners).all() or (corners[:, 2:] < corners[:, :2]).any():
        raise GroupactError(
            "A box must be finite corners x1, y1, x2, y2, with x1 ≤ x2 and y1 ≤ y2."
        )
    check_people("The frame", len(corners))
    return People(corners, numbers)
