"""People that the caller supplies."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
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
from .group_table import names_pictures, read_groups
from .matching import (
    boxes_for,
    check_not_longer,
    check_not_shorter,
    check_units,
    people_at,
    usual_step,
)

Reader = Callable[[Source, Event], Iterable[Frame | Notice]]


def reader_with(boxes: Path | None, sources: Sequence[Source], are_photos: bool) -> Reader:
    """How each source is read. Photos may share a table of groups; a MOT file has one source."""
    if boxes is None:
        return lambda source, stopping: source.read(stopping)
    if are_photos and names_pictures(boxes):
        return partial(_with_groups, read_groups(boxes), boxes)
    if len(sources) > 1:
        raise GroupactError(f"{boxes}: a boxes file belongs to one source. Run each apart.")
    return lambda source, stopping: with_boxes(source, boxes, stopping)


def with_boxes(source: Source, boxes: Path, stopping: Event) -> Iterator[Frame | Notice]:
    """The source's frames, each with its people from a MOT file, which is read at once."""
    tracks = boxes_for(source, boxes)
    step = usual_step(tracks, boxes, source)

    def frames() -> Iterator[Frame | Notice]:
        count = 0
        for frame in source.read(stopping):
            if isinstance(frame, Frame):
                if not count:
                    check_units(tracks, boxes, frame.size)
                frame.people = people_at(tracks, frame.index, step)
                count = frame.index + 1
            yield frame
        if not (source.is_live or stopping.is_set()):
            check_not_longer(tracks, boxes, source, count)
            check_not_shorter(tracks, boxes, source, count, step)

    return frames()


def _with_groups(
    groups: Mapping[Path, People], table: Path, photos: Source, stopping: Event
) -> Iterator[Frame | Notice]:
    """Each photo with the group boxes that the table gives it."""
    assert isinstance(photos, ImageFolder)
    found = [groups.get(path.resolve(), NOBODY) for path in photos.paths]
    if not any(found):
        raise GroupactError(
            f"{table}: names no picture of {photos.name}. Its paths start from the table's folder."
        )
    for frame in photos.read(stopping):
        if isinstance(frame, Frame):
            frame.people = found[frame.index]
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
