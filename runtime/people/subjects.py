"""What each decision is about: the whole view, a named zone, or a cluster of people."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import count

import numpy as np

from ..base.tracing import span
from ..bundle.settings import ModelSpec
from ..frames.frame import Frame
from ..frames.group import Group
from ..frames.people import NOBODY, People
from ..frames.windows import Window
from .actors import Actors, choose_actors, group_actors
from .detector import overlaps
from .follower import FindsPeople
from .groups import box_around, cluster, whole_pixels
from .masks import Masker, masked_group
from .region import Region
from .scene import fill_slots

log = logging.getLogger(__name__)

SAME_GROUP = 0.1  # IoU with its last box
GROUP_MEMORY_SECONDS = 2.0


@dataclass(frozen=True, eq=False)
class Subject:
    actors: Actors
    zone: str | None = None
    region: Region | None = None  # the zone's
    crop: Group | None = None  # subjects with none share one backbone pass
    track: int | None = None  # tells a group from the others, for as long as it lasts


@dataclass(frozen=True, eq=False)
class GroupSubject(Subject):
    number: int | None = None  # among the picture's groups; None where it has none


def takes_photos(spec: ModelSpec) -> bool:
    """A still-image model answers for every picture of a folder, and links none to the next."""
    return bool(spec.groups)


def needs_people(spec: ModelSpec) -> bool:
    """With no detector, the whole picture is a still-image model's group, or the scene."""
    return bool(spec.detector or not (spec.groups or spec.input.scene))


class SubjectFinder:
    """Serves one source. `follower` and `masker` are called on first need."""

    def __init__(
        self,
        spec: ModelSpec,
        source: str,
        follower: Callable[[], FindsPeople] | None,
        masker: Callable[[], Masker] | None = None,
        region: Region | None = None,
        zones: Mapping[str, Region] | None = None,
    ) -> None:
        self._spec, self._source, self._region = spec, source, region
        self._zones: list[tuple[str | None, Region | None]] = [*(zones or {}).items()]
        self._follower = cache(follower) if follower else None
        self._masker = masker if spec.sees_masks else None
        self._has_warned = False
        self._scene: int | None = None

    def subjects(self, window: Window) -> list[Subject]:
        """At least one for each zone. With nobody in view, its slots are empty."""
        if window.scene != self._scene:
            self._scene, self._earlier = window.scene, (NOBODY, window.key.time)
            self._group_tracks = _GroupTracks()
        with span("people"):
            people = self._locate(window)
        subjects: list[Subject] = []
        for zone, region in self._zones or [(None, None)]:
            inside = people
            for area in filter(None, (self._region, region)):
                area.check_within(window.key.size, self._source)
                inside = inside and area.keep(inside, window.key.size)
            area_seen = region or self._region
            if self._spec.groups:
                with span("masks"):
                    subjects += self._groups(window.key, inside, zone, region)
            else:
                actors = fill_slots(inside or NOBODY, window, self._spec.input, area_seen)
                subjects.append(Subject(actors, zone, region))
        return subjects

    def _locate(self, window: Window) -> People | None:
        key = window.key
        if key.people is not None:
            self._warn_if_outside(key, key.people)
        elif not self._follower:
            return None
        people = self._follower().locate(window) if key.people is None else key.people  # type: ignore[misc]
        (earlier, then), self._earlier = self._earlier, (people, key.time)
        return people.moving_since(earlier, key.time - then)

    def _warn_if_outside(self, key: Frame, people: People) -> None:
        if not self._has_warned and choose_actors(people, *key.size, 1).outside:
            self._has_warned = True
            log.warning(
                "%s: frame %d has a box wholly outside the %d×%d picture. Such boxes are ignored; "
                "check that they were made at this size.",
                self._source,
                key.index,
                *key.size,
            )

    def _groups(
        self, key: Frame, people: People | None, zone: str | None, region: Region | None
    ) -> list[GroupSubject]:
        """Given boxes are groups already. With no boxes and no detector, the area is one."""
        settings = self._spec.groups
        assert settings
        if people is None:
            area = region or self._region
            bounds = area.bounds(key.size) if area else np.array([0, 0, 1, 1])
            found = [(bounds * np.tile(key.size, 2), NOBODY)]
        elif key.people is not None:
            found = [(box, NOBODY) for box in people.boxes]
        else:
            clusters = sorted(cluster(people, settings), key=len, reverse=True)
            found = [(box_around(members, settings), members) for members in clusters]
        cuts = [(whole_pixels(box, key.size), members) for box, members in found]
        return [
            GroupSubject(
                group_actors(members),
                zone,
                region,
                masked_group(key, box, self._spec.input, self._masker),
                self._group_tracks.track_of(box, zone, key.time),
                number,
            )
            for number, (box, members) in enumerate((b, m) for b, m in cuts if b is not None)
        ] or [GroupSubject(choose_actors(NOBODY, 1, 1, 1), zone, region)]


class _GroupTracks:
    """Groups are listed by size, so their events need a number that stays with each."""

    def __init__(self) -> None:
        self._numbers = count()
        self._seen: dict[int, tuple[np.ndarray, str | None, float]] = {}

    def track_of(self, box: np.ndarray, zone: str | None, time: float) -> int:
        self._seen = {n: v for n, v in self._seen.items() if time - v[2] <= GROUP_MEMORY_SECONDS}
        shared = {
            number: overlaps(box[None], last[None]).item()
            for number, (last, its_zone, seen) in self._seen.items()
            if its_zone == zone and seen < time
        }
        best = max(shared, key=shared.__getitem__, default=None)
        track = next(self._numbers) if best is None or shared[best] < SAME_GROUP else best
        self._seen[track] = box, zone, time
        return track
