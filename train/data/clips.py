"""Labelled clips, whatever layout they were read from."""

import logging
import math
import re
import unicodedata
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from ...runtime.base.errors import GroupactError
from ...runtime.bundle.settings import InputSettings
from ...runtime.frames.frame import Frame
from ...runtime.frames.group import Group
from ...runtime.frames.people import People
from ...runtime.frames.windows import GAP_SECONDS, Window, Windower
from ...runtime.people.actors import Actors, group_actors
from ...runtime.people.scene import fill_slots
from ...runtime.sources import open_recording
from ...runtime.sources.source import Recording

log = logging.getLogger(__name__)

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
SIDES = {"l": "r", "r": "l", "left": "right", "right": "left"}
SEEK_SECONDS = 2.0  # a shorter stretch is decoded sooner than it is skipped


@dataclass(frozen=True, eq=False)
class KeyFrame:
    """A key frame and the people in it."""

    key: int  # the frame's index in the source, or -1 if the frames are not there
    people: People
    actions: tuple[str | None, ...] = ()  # one for each person, or none
    group: Group | None = None  # for a still-image model


@dataclass(frozen=True, eq=False)
class Clip:
    source: Path  # a video, an image, or a folder of images
    activity: str
    split: Split
    origin: str  # clips of one origin share a scene, and are never split apart
    place: str  # the file and line that labelled it
    # Labelled key frames. Without them, key frames are spread over `span`, in seconds, and their
    # people come from `boxes`, a MOT file, or from a detector.
    key_frames: tuple[KeyFrame, ...] | None = None
    span: tuple[float, float] = (0, float("inf"))
    boxes: Path | None = None
    group: tuple[float, ...] | None = None  # the corners of the group that the label is for
    actions: dict[int, str] = field(default_factory=dict)  # by the ids in `boxes`
    nearby: Callable[[], list[KeyFrame]] = list  # frames around the key frame that have boxes too
    size: tuple[int, int] | None = None  # of the picture, where the layout tells it without frames

    def windows_of(
        self, settings: InputSettings, key_frames: Sequence[KeyFrame] | None = None
    ) -> list[tuple[KeyFrame, Window]]:
        """Some key frames, or all of the clip's, each with its window."""
        key_frames = key_frames or self.key_frames or ()
        if self.size and any(key_frame.key < 0 for key_frame in key_frames):  # labels alone
            blank = Frame(0, 0, np.broadcast_to(np.uint8(0), (*self.size[::-1], 3)))
            return [(one, Window((blank,) * settings.window, blank)) for one in key_frames]
        pairs = zip(key_frames, self.windows([m.key for m in key_frames], settings), strict=True)
        return [(key_frame, replace(window, group=key_frame.group)) for key_frame, window in pairs]

    def windows(self, keys: Sequence[int], settings: InputSettings) -> list[Window]:
        """The frames that the runtime would take for each key frame, from one pass."""
        if not keys:
            return []
        source = open_recording(self.source)
        times, reach = source.times, settings.window / settings.frame_rate + GAP_SECONDS
        waiting = deque(sorted(set(keys)))
        cutters: dict[int, Windower] = {}
        found: dict[int, Window] = {}
        for frame in _frames_near(source, [times[key] for key in waiting], reach):
            while waiting and times[waiting[0]] - reach <= frame.time:
                key = waiting.popleft()
                cutters[key] = Windower(settings, 1, times[key])
            for key in list(cutters):
                if windows := cutters[key].push(frame):
                    found[key] = windows[0]
                    del cutters[key]
            if not waiting and not cutters:
                break
        if waiting:
            raise GroupactError(f"{self.source}: cannot be read to its end. Get a whole copy.")
        found |= {key: cutter.flush()[0] for key, cutter in cutters.items()}
        return [found[key] for key in keys]


def _frames_near(source: Recording, times: Sequence[float], reach: float) -> Iterator[Frame]:
    """All within `reach` seconds of the rising `times`. It seeks over long stretches between."""
    frames, now = source.frames_from(times[0] - reach), -math.inf
    for earlier, later in pairwise(times):
        if later - earlier < 2 * reach + SEEK_SECONDS:
            continue
        for frame in frames:
            yield frame
            if (now := frame.time) > earlier + reach:
                break
        ahead = source.frames_from(later - reach)
        if (first := next(ahead, None)) and first.time > now:  # some files cannot seek
            frames = chain([first], ahead)
    yield from frames


def actors_in(key_frame: KeyFrame, window: Window, settings: InputSettings) -> Actors:
    if key_frame.group:
        return group_actors(key_frame.people)
    return fill_slots(key_frame.people, window, settings)


@dataclass(frozen=True)
class Dataset:
    root: Path
    layout: str
    activities: tuple[str, ...]
    actions: tuple[str, ...]
    clips: tuple[Clip, ...]
    missing: tuple[Clip, ...] = ()  # labelled, but their frames are not there
    problems: tuple[str, ...] = ()
    merged: tuple[str, ...] = ()  # activities that count as one class in MPCA
    left_out: tuple[str, ...] = ()  # each file that is no clip, with the reason
    split_by: Literal["labels", "source", "scene", "clip"] = "labels"  # what decided the splits

    def split(self, *splits: str) -> list[Clip]:
        return [clip for clip in self.clips if clip.split in splits]

    def checked(self, frames: bool = True) -> "Dataset":
        """Refuse faulty labels and report missing frames, before any work is done.

        A model that needs no `frames` gets the clips that lack them, too.
        """
        if self.problems:
            more = len(self.problems) - 1
            others = f" `groupact inspect` lists {more} more." if more else ""
            raise GroupactError(self.problems[0] + others)
        if not frames and (sized := [clip for clip in self.missing if clip.size]):
            rest = tuple(clip for clip in self.missing if not clip.size)
            return replace(self, clips=(*self.clips, *sized), missing=rest).checked()
        if not self.clips:
            raise GroupactError(
                f"{self.missing[0].source}: lacks its frames, as every clip does. Unpack them."
            )
        if self.missing:
            log.warning(
                "%d of %d clips lack frames and are left out; the first is %s.",
                len(self.missing),
                len(self.missing) + len(self.clips),
                self.missing[0].source,
            )
        return self


class Problems(list[str]):
    @contextmanager
    def noting(self) -> Iterator[None]:
        """Keep a fault and go on, so that one reading finds them all."""
        try:
            yield
        except GroupactError as error:
            self.append(str(error))


def label_key(label: str) -> str:
    """What two spellings of one label have in common."""
    return re.sub(
        r"[\s_-]+", "_", unicodedata.normalize("NFKC", label).strip().rstrip(".").casefold()
    )


def distinct_labels(labels: Iterable[str | None]) -> tuple[str, ...]:
    """In alphabetical order, each in its commonest spelling."""
    spellings = reversed(Counter(filter(None, labels)).most_common())
    chosen = {label_key(label): label for label, _ in spellings}
    return tuple(chosen[key] for key in sorted(chosen))


def class_of(label: str, labels: Sequence[str], place: str) -> int:
    keys = [label_key(one) for one in labels]
    if label_key(label) not in keys:
        raise GroupactError(f"{place}: {label!r} is not one of {', '.join(labels)}.")
    return keys.index(label_key(label))


def mirrored_labels(labels: Sequence[str]) -> list[int]:
    """For each label, the index of what a mirror makes of it: `l_set` becomes `r_set`.

    A sided label with no counterpart gets -1, as its mirror image belongs to no class.
    """
    keys = [label_key(label) for label in labels]
    swapped = ["_".join(SIDES.get(word, word) for word in key.split("_")) for key in keys]
    return [keys.index(key) if key in keys else -1 for key in swapped]
