"""Key frames and people for the clips that come without them."""

import io
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime.backends.auxiliaries import backend_for, open_auxiliary
from ...runtime.backends.protocol import Backend
from ...runtime.base.cache import cache_folder, digest, identity, recall, remember
from ...runtime.base.errors import GroupactError
from ...runtime.base.progress import track
from ...runtime.bundle.reader import Bundle
from ...runtime.bundle.settings import DetectorSettings, InputSettings, ModelSpec, SegmenterSettings
from ...runtime.frames.people import NOBODY, People
from ...runtime.frames.windows import DECISIONS_PER_SECOND
from ...runtime.people.detector import Detections, Detector
from ...runtime.people.matching import boxes_for
from ...runtime.people.tracker import Tracker
from ...runtime.sources import open_recording
from .clips import Clip, Dataset, KeyFrame, actors_in
from .masking import Masking

log = logging.getLogger(__name__)

ONE_FRAME = InputSettings(height=32, width=32, frame_rate=25, before=0, after=0)
# Clips are cut with a margin, in which the labelled activity has not begun or is over.
MARGIN_SHARE, MARGIN_SECONDS = 0.2, 1.0


@dataclass(frozen=True)
class Detecting:
    """A detector from the caller. It is opened only if the cache lacks an answer."""

    settings: DetectorSettings
    version: str  # changes when its answers would
    open: Callable[[], Detector]

    @cached_property
    def _detector(self) -> Detector:
        return self.open()

    def people(self, clip: Clip, keys: Sequence[int]) -> list[People]:
        found = self.detections(clip, keys)
        sure = [boxes[scores >= self.settings.start_score] for boxes, scores in found]
        return [People(boxes, np.arange(len(boxes))) for boxes in sure]

    def tracked(self, clip: Clip, earlier: int, key: int, seconds: float) -> People:
        """The people at `key`, with their motion since a frame that is `seconds` earlier."""
        tracker, (then, now) = (
            Tracker(self.settings.start_score),
            self.detections(clip, [earlier, key]),
        )
        before = tracker.update(then, 0)
        return tracker.update(now, seconds).moving_since(before, seconds)

    def detections(self, clip: Clip, keys: Sequence[int]) -> list[Detections]:
        thresholds = self.settings.model_dump_json(include={"keep_score", "overlap"})
        video = digest(identity(clip.source), self.version, thresholds)
        folder = cache_folder("detections") / video[:2]
        stored = {key: recall(folder, f"{video}-{key}", "npy") for key in keys}
        new = [key for key, content in stored.items() if not content]
        for key, window in zip(new, clip.windows(new, ONE_FRAME), strict=True):
            np.save(file := io.BytesIO(), np.column_stack(self._detector.detect(window.key)))
            stored[key] = file.getvalue()
            remember(folder, f"{video}-{key}", "npy", file.getvalue())
        tables = [np.load(io.BytesIO(stored[key] or b"")) for key in keys]
        return [Detections(table[:, :4], table[:, 4]) for table in tables]


Finder = Detecting | Masking


def choose_finder(
    spec: ModelSpec,
    detecting: Callable[[DetectorSettings], Detecting | None],
    masking: Callable[[SegmenterSettings], Masking],
) -> Finder | None:
    """Groups come with their boxes and need masks. Other clips need people."""
    if spec.groups:
        return masking(spec.segmenter) if spec.segmenter else Masking(spec)
    return detecting(spec.detector) if spec.detector else None


def finder_of(bundle: Bundle, backend: Backend) -> Finder | None:
    """What the runtime would use on this backend."""

    def network(name: str) -> tuple[str, Callable[[], Any]]:
        own = backend_for(backend, name)
        version = f"{bundle.variant(own.form).graphs[name]} {own.name} {own.hardware}"
        return version, partial(open_auxiliary, own, name)

    return choose_finder(
        bundle.spec,
        lambda settings: Detecting(settings, *network("detector")),
        lambda _: Masking(bundle.spec, *network("segmenter")),
    )


def frames_in_span(clip: Clip) -> list[int]:
    times = np.array(open_recording(clip.source).times)
    frames = np.flatnonzero((times >= clip.span[0] - 1e-3) & (times <= clip.span[1] + 1e-3))
    if not len(frames):
        raise GroupactError(
            f"{clip.place}: has no frame in its span; {clip.source} ends at {times[-1]:.1f} s."
        )
    return frames.tolist()


def spread_keys(frames: Sequence[int], count: int) -> list[int]:
    """The middles of `count` equal stretches."""
    return sorted({frames[int((n + 0.5) / count * len(frames))] for n in range(count) if frames})


def key_frames_of(
    clip: Clip, count: int, finder: Finder | None, spec: ModelSpec | None = None
) -> tuple[KeyFrame, ...]:
    """Up to `count` key frames, spread evenly, less those for which `spec` would have no answer.

    Those are the ones with nobody in them, unless it sees the scene and something moves there.
    """
    if isinstance(finder, Masking):
        keys = [key_frame.key for key_frame in clip.key_frames or ()] or spread_keys(
            frames_in_span(clip), count
        )
        return tuple(
            KeyFrame(key, NOBODY, group=one)
            for key, one in zip(keys, finder.groups(clip, keys), strict=True)
        )
    if clip.key_frames is not None:
        return clip.key_frames
    found = _with_people(clip, count, finder, spec)
    moving = []
    if spec and spec.input.scene and (empty := [one for one in found if not one.people]):
        windows = clip.windows_of(spec.input, empty)
        moving = [one for one, w in windows if actors_in(one, w, spec.input).slots.mask.any()]
    return tuple(one for one in found if one.people or one in moving)


def _with_people(
    clip: Clip, count: int, finder: Detecting | None, spec: ModelSpec | None
) -> list[KeyFrame]:
    frames, times = frames_in_span(clip), np.array(open_recording(clip.source).times)
    version = clip.boxes and clip.boxes.exists() and identity(clip.boxes)
    given = _given(clip.source, clip.boxes, version) if clip.boxes else None
    if given is not None:
        frames = [index for index in frames if index in given] or frames
    elif finder is None and not (spec and spec.input.scene):
        raise GroupactError(
            f"{clip.place}: has no boxes, and there is no detector. Put a MOT file beside it, or "
            "name a model under [detector] in the recipe."
        )
    keys = spread_keys(_without_margins(frames, times), count)
    if given is None and finder:
        people = finder.people(clip, keys)
    else:
        people = [(given or {}).get(key, NOBODY) for key in keys]
    for number, key in enumerate(keys if spec and "tracks" in spec.branches else ()):
        # As in a run, motion is measured from the decision before.
        earlier = int(abs(times[key] - 1 / DECISIONS_PER_SECOND - times).argmin())
        if (seconds := times[key] - times[earlier]) and given is not None:
            people[number] = people[number].moving_since(given.get(earlier, NOBODY), seconds)
        elif seconds and finder:
            people[number] = finder.tracked(clip, earlier, key, seconds)
    return [
        KeyFrame(key, one, tuple(map(clip.actions.get, one.ids.tolist())) if given else ())
        for key, one in zip(keys, people, strict=True)
    ]


@lru_cache(maxsize=4)  # many rows, one video
def _given(source: Path, boxes: Path, _version: object) -> Mapping[int, People]:
    return boxes_for(open_recording(source), boxes)


def _without_margins(frames: list[int], times: np.ndarray) -> list[int]:
    """The frames that the label most surely covers."""
    first_second = int((times[frames] < times[frames[0]] + MARGIN_SECONDS).sum())
    margin = min(int(MARGIN_SHARE * len(frames)), first_second)
    return frames[margin : len(frames) - margin]


def with_key_frames(
    data: Dataset, count: int, finder: Finder | None, spec: ModelSpec | None = None
) -> Dataset:
    """Every video is opened here, so a damaged one shows before any training."""
    clips = [
        replace(clip, key_frames=key_frames_of(clip, count, finder, spec))
        for clip in track(data.clips, "Finding people")
    ]
    if empty := [clip for clip in clips if not clip.key_frames]:
        log.warning("%d clips show nobody; the first is %s.", len(empty), empty[0].place)
    return replace(data, clips=tuple(clips))
