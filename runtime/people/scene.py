"""The scene as an actor, so that a dense or distant crowd gets an answer with few boxes or none."""

from dataclasses import replace

import numpy as np

from ..bundle.settings import InputSettings
from ..frames.people import People
from ..frames.resize import resize, to_grey
from ..frames.windows import Window
from .actors import Actors, Slots, choose_actors
from .region import Region

PLANE = (90, 160)  # where change is measured
TILES = (3, 4)
APART_SECONDS = 0.2
CHANGED = 12  # grey levels; noise stays below this once the picture is shrunk
MOVING = 0.02  # the share of a tile that must change


def fill_slots(
    people: People, window: Window, settings: InputSettings, region: Region | None = None
) -> Actors:
    """The people, and then, with `settings.scene`, the view or region and its busiest tiles.

    An empty, still view fills no slot.
    """
    size = window.key.size
    actors = choose_actors(people, *size, settings.actors, spare=int(settings.scene))
    if not settings.scene:
        return actors
    bounds = region.bounds(size) if region else np.array([0, 0, 1.0, 1])
    count = len(actors.people)
    tiles = _moving_tiles(window, bounds, region)[: settings.actors - count - 1]
    if not count and not len(tiles):
        return actors
    boxes = np.vstack([actors.slots.boxes[:count], bounds, tiles])
    slots = replace(Slots.holding(boxes, settings.actors), motion=actors.slots.motion)
    return replace(actors, slots=slots)


def _moving_tiles(window: Window, bounds: np.ndarray, region: Region | None) -> np.ndarray:
    """Corners from 0 to 1, those that change most first."""
    key = window.key
    others = [frame for frame in window.frames if frame is not key] or [key]
    other = min(others, key=lambda frame: abs(frame.time - key.time - APART_SECONDS))
    first, second = (to_grey(resize(frame.pixels, *PLANE)) for frame in (key, other))
    difference = first.astype(np.int16) - second
    changed = abs(difference - np.median(difference)) > CHANGED  # a change of exposure is no motion
    if region:
        changed &= region.mask(key.size, PLANE)
    xs, ys = (np.linspace(bounds[n], bounds[n + 2], TILES[1 - n] + 1) for n in (0, 1))
    tiles = np.array([(xs[x], ys[y], xs[x + 1], ys[y + 1]) for y, x in np.ndindex(TILES)])
    cells = tiles * np.tile(PLANE[::-1], 2)
    cells = np.hstack([np.floor(cells[:, :2]), np.ceil(cells[:, 2:])]).astype(int)
    shares = np.array([changed[y1:y2, x1:x2].mean() for x1, y1, x2, y2 in cells])
    order = np.argsort(-shares, kind="stable")
    return tiles[order[shares[order] >= MOVING]]
