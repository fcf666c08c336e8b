"""The load that a profile puts on the pipeline."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from threading import Event

import numpy as np

from ..base.tracing import span
from ..frames.frame import Frame
from ..frames.people import People
from ..frames.windows import Window
from ..outputs.render.video_writer import video_writer
from ..people.follower import FindsPeople
from ..people.given import with_boxes
from ..sources import Source

PATTERN_SIZE, PATTERN_RATE, PATTERN_FRAMES = (720, 1280), 30, 45
STAND_INS = np.array([[0.30, 0.3, 0.42, 0.8], [0.44, 0.3, 0.56, 0.8]])


def write_pattern(path: Path) -> Path:
    """Drifting waves in H.264, for when no source is named."""
    height, width = PATTERN_SIZE
    y, x, colour = np.ogrid[:height, : width + 2 * PATTERN_FRAMES, :3]
    waves = (128 + 100 * np.sin(x / 17 + colour) * np.sin(y / 11)).astype(np.uint8)
    with video_writer(path, PATTERN_RATE) as write:
        for n in range(PATTERN_FRAMES):
            write(np.ascontiguousarray(waves[:, 2 * n :][:, :width]), n / PATTERN_RATE)
    return path


def replay(source: Source, boxes: Path | None, stopping: Event, paced: bool) -> Iterator[Frame]:
    """A recording over and over. If `paced`, each frame comes when a camera would send it."""
    period, index, clock = 1 / source.frame_rate, 0, 0.0
    started = time.monotonic()
    while not stopping.is_set():
        frames = with_boxes(source, boxes, stopping) if boxes else source.read(stopping)
        frames = (one for one in frames if isinstance(one, Frame))
        if source.is_live:
            yield from frames
            return
        offset = clock
        while True:
            due = started + clock
            if paced and stopping.wait(due - time.monotonic()):
                return
            with span("decode"):
                frame = next(frames, None)
            if frame is None:
                break
            yield replace(
                frame,
                index=index,
                time=offset + frame.time,
                people=frame.people or None,
                arrived=due if paced else None,
            )
            index, clock = index + 1, offset + frame.time + period


class StandIns:
    """Puts two people into an empty scene, in which no network would run."""

    def __init__(self, follower: FindsPeople | None) -> None:
        self._follower = follower

    def locate(self, window: Window) -> People:
        found = self._follower.locate(window) if self._follower else None
        return found or People(STAND_INS * np.tile(window.key.size, 2), np.arange(len(STAND_INS)))
