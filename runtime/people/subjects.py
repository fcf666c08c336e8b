"""Who each decision is about: all the people in view, or each group of them in turn."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from ..base.tracing import span
from ..bundle.settings import ModelSpec
from ..frames.people import NOBODY, People
from ..frames.windows import Window
from .actors import Actors, choose_actors, group_actors
from .follower import FindsPeople
from .groups import box_around, cluster, whole_pixels
from .masks import Masker, masked_group
from .region import Region

log = logging.getLogger(__name__)


class Subject(NamedTuple):
    window: Window
    actors: Actors


class SubjectFinder:
    """Serves one source. `follower` and `masker` are called on first need."""

    def __init__(
        self,
        spec: ModelSpec,
        source: str,
        follower: Callable[[], FindsPeople] | None,
        masker: Callable[[], Masker] | None = None,
        region: Region | None = None,
    ) -> None:
        self._spec, self._source, self._region = spec, source, region
        self._follower = cache(follower) if follower else None
        self._masker = masker if spec.sees_masks else None
        self._has_warned = False

    def subjects(self, window: Window) -> list[Subject]:
        """At least one. With nobody in view, its actors is empty."""
        key = window.key
        with span("people"):
            people = key.people
            if people is None and self._follower:
                people = self._follower().locate(window)
        if people is not None and self._region:
            people = self._region.keep(people, key.size)
        actors = choose_actors(people or NOBODY, *key.size, self._spec.input.actors)
        if actors.outside and key.people and not self._has_warned:
            self._has_warned = True
            log.warning(
                "%s: frame %d has a box wholly outside the %d×%d picture. Such boxes are ignored; "
                "check that they were made at this size.",
                self._source,
                key.index,
                *key.size,
            )
        if not self._spec.groups:
            return [Subject(window, actors)]
        with span("masks"):
            return self._groups(window, people) or [Subject(window, choose_actors(NOBODY, 1, 1, 1))]

    def _groups(self, window: Window, people: People | None) -> list[Subject]:
        """Given boxes are groups already. With no boxes and no detector, the picture is one."""
        key, settings = window.key, self._spec.groups
        assert settings
        if people is None:
            found = [(np.array([0, 0, *key.size]), NOBODY)]
        elif key.people is not None:
            found = [(box, NOBODY) for box in people.boxes]
        else:
            clusters = sorted(cluster(people, settings), key=len, reverse=True)
            found = [(box_around(members, settings), members) for members in clusters]
        return [
            Subject(
                replace(window, group=masked_group(key, cut, self._spec.input, self._masker)),
                group_actors(members),
            )
            for box, members in found
            if (cut := whole_pixels(box, key.size)) is not None
        ]
