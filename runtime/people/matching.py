"""Whether a boxes file belongs to its video, and which of its frames is which."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..base.errors import GroupactError
from ..frames.people import NO_ID, NOBODY, People
from ..sources import Source
from ..sources.images import ImageFolder, numbers_in
from ..sources.source import Recording
from .mot import Tracks, read_mot

log = logging.getLogger(__name__)

SLACK_FRAMES, SLACK_SHARE = 2, 0.01  # by which two decoders may differ on a video's length
LONGEST_STEP = 1.0  # seconds between two frames with boxes, across which people are followed


def boxes_for(source: Source, path: Path) -> Tracks:
    """By frame index. Beside a folder of frames, the file may use the numbers in their names."""
    numbers = numbers_in(source.paths) if isinstance(source, ImageFolder) else None
    numbers = numbers if numbers and numbers == sorted(numbers) else None
    tracks = read_mot(path, least_frame=0 if numbers and numbers[0] == 0 else 1)
    given = tracks.frames + 1
    if numbers and numbers[-1] != len(numbers) and np.isin(given, numbers).all():
        can_count = given[0] >= 1 and given[-1] <= len(numbers)
        if not can_count or given[0] == numbers[0] != 1:
            return replace(tracks, frames=np.searchsorted(numbers, given))
        if numbers[0]:
            log.warning(
                "%s: its frames are taken as counted from 1, though they could be the numbers in "
                "the names in %s.",
                path,
                source.name,
            )
    if given[0] < 1:
        raise GroupactError(f"{path}: has a frame 0, and others that {source.name} lacks.")
    if isinstance(source, Recording) and source.length and given[-1] > source.length:
        check_not_longer(tracks, path, source, len(source.times))  # a header may be wrong
    return tracks


def check_not_longer(tracks: Tracks, path: Path, source: Source, length: int) -> None:
    first, last = tracks.frames[[0, -1]] + 1
    if first > length or last > length + _slack(length):
        raise GroupactError(
            f"{path}: its first box is in frame {first} and its last in frame {last}, but "
            f"{source.name} has only {length} frames. Give the boxes of this video, made at its "
            f"{source.frame_rate:.4g} frames a second, with frames counted from 1."
        )


def check_not_shorter(tracks: Tracks, path: Path, source: Source, length: int, step: int) -> None:
    """Only a warning, since everyone may have left."""
    first, last = tracks.frames[[0, -1]] + 1
    if last + step <= length - _slack(length):
        log.warning(
            "%s: its boxes run from frame %d to %d, but %s has %d frames. If they cover all of it, "
            "they were made at %.3g frames a second and not at its %.4g, and are out of step.",
            path,
            first,
            last,
            source.name,
            length,
            source.frame_rate * last / length,
            source.frame_rate,
        )


def check_units(tracks: Tracks, path: Path, size: tuple[int, int]) -> None:
    boxes = tracks.boxes[:: len(tracks.boxes) // 10_000 + 1]
    corners, sizes = boxes[:, :2], boxes[:, 2:] - boxes[:, :2]
    is_varied = len(np.unique(corners, axis=0)) >= 20
    if is_varied and (sizes > corners).all() and (corners.max(axis=0) > np.divide(size, 4)).all():
        doubt = "every width and height could be a right and a bottom edge"
    elif (corners + sizes / 2 > size).any(axis=1).mean() > 0.1:
        doubt = "many boxes lie outside the picture"
    elif boxes.max() <= 101 and min(size) > 300:
        doubt = "no box reaches past 100, as if they were percentages"
    else:
        return
    log.warning(
        "%s: %s. A box is left, top, width, height, in pixels of the %d×%d picture.",
        path,
        doubt,
        *size,
    )


def usual_step(tracks: Tracks, path: Path, source: Source) -> int:
    """From one frame with boxes to the next, where only every so many were labelled."""
    steps = np.diff(tracks.frames)
    step = int(np.ceil(np.median(steps))) if len(steps) > 1 and steps.min() > 1 else 1
    if step == 1:
        return 1
    can_follow = step <= LONGEST_STEP * source.frame_rate + 1
    log.warning(
        "%s: has boxes in one frame of every %d. %s",
        path,
        step,
        "People are followed between them." if can_follow else "The rest show nobody.",
    )
    return step if can_follow else 1


def people_at(tracks: Tracks, frame: int, step: int) -> People:
    """Between two labelled frames: the nearer one's people, each on the way to the other."""
    if step == 1 or frame in tracks:
        return tracks.get(frame, NOBODY)
    after = int(tracks.frames.searchsorted(frame))
    around = tracks.frames[max(after - 1, 0) : after + 1].tolist()
    near, *far = sorted(around, key=lambda one: abs(one - frame))
    if abs(near - frame) >= step:
        return NOBODY
    people = tracks[near]
    if not far or abs(far[0] - near) >= 2 * step:
        return people
    other, boxes = tracks[far[0]], people.boxes.copy()
    ids, here, there = np.intersect1d(people.ids, other.ids, return_indices=True)
    here, there = here[ids != NO_ID], there[ids != NO_ID]
    boxes[here] += (frame - near) / (far[0] - near) * (other.boxes[there] - boxes[here])
    return People(boxes, people.ids)


def _slack(length: int) -> float:
    return max(SLACK_FRAMES, SLACK_SHARE * length)
