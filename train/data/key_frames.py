"""Key frames and people for the clips that come without them."""

import io
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np

from ...runtime.backends.auxiliaries import open_auxiliary
from ...runtime.backends.protocol import Backend
from ...runtime.base.cache import cache_folder, digest, identity, recall, remember
from ...runtime.base.errors import GroupactError
from ...runtime.base.progress import track
from ...runtime.bundle.reader import Bundle
from ...runtime.bundle.settings import DetectorSettings, InputSettings
from ...runtime.frames.people import NOBODY, People
from ...runtime.people.detector import Detections, Detector
from ...runtime.people.mot import read_mot
from ...runtime.sources import open_recording
from .clips import Clip, Dataset, KeyFrame
from .masking import Masking

log = logging.getLogger(__name__)

ONE_FRAME = InputSettings(height=32, width=32, frame_rate=25, before=0, after=0)
_read_mot = lru_cache(maxsize=4)(lambda path, _version: read_mot(path))  # many rows, one video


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
        thresholds = self.settings.model_dump_json(include={"keep_score", "overlap"})
        key = digest(identity(clip.source), str(keys), self.version, thresholds)
        folder = cache_folder("detections") / key[:2]
        if content := recall(folder, key, "npz"):
            tables = list(np.load(io.BytesIO(content)).values())
        else:
            frames = [window.key for window in clip.windows(keys, ONE_FRAME)]
            found: list[Detections] = [self._detector.detect(f) for f in frames]
            tables = [np.column_stack(one) for one in found]
            np.savez(file := io.BytesIO(), *tables)
            remember(folder, key, "npz", file.getvalue())
        sure = [table[table[:, 4] >= self.settings.start_score, :4] for table in tables]
        return [People(boxes, np.arange(len(boxes))) for boxes in sure]


Finder = Detecting | Masking


def finder_of(bundle: Bundle, backend: Backend) -> Finder | None:
    """What the runtime would use on this backend."""
    spec, graphs = bundle.spec, bundle.variant(backend.form).graphs
    engine = f"{backend.name} {backend.hardware}"
    if spec.groups and spec.segmenter:
        return Masking(
            spec, f"{graphs['segmenter']} {engine}", partial(open_auxiliary, backend, "segmenter")
        )
    if spec.groups:
        return Masking(spec)
    if spec.detector:
        return Detecting(
            spec.detector,
            f"{graphs['detector']} {engine}",
            partial(open_auxiliary, backend, "detector"),
        )
    return None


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


def key_frames_of(clip: Clip, count: int, detecting: Finder | None) -> tuple[KeyFrame, ...]:
    """Up to `count` key frames, spread evenly, less those with nobody in them."""
    if isinstance(detecting, Masking):
        keys = [key_frame.key for key_frame in clip.key_frames or ()] or spread_keys(
            frames_in_span(clip), count
        )
        return tuple(
            KeyFrame(key, NOBODY, group=one)
            for key, one in zip(keys, detecting.groups(clip, keys), strict=True)
        )
    if clip.key_frames is not None:
        return clip.key_frames
    frames = frames_in_span(clip)
    given = (
        _read_mot(clip.boxes, clip.boxes.exists() and identity(clip.boxes)) if clip.boxes else None
    )
    if given is not None:
        frames = [index for index in frames if index in given]
    keys = spread_keys(frames, count)
    if given is not None:
        actions = [tuple(map(clip.actions.get, given[key].ids.tolist())) for key in keys]
        return tuple(KeyFrame(key, given[key], one) for key, one in zip(keys, actions, strict=True))
    if detecting is None:
        raise GroupactError(
            f"{clip.place}: has no boxes, and there is no detector. Put a MOT file beside it, or "
            "name a model under [detector] in the recipe."
        )
    found = zip(keys, detecting.people(clip, keys), strict=True)
    return tuple(KeyFrame(key, people) for key, people in found if people)


def with_key_frames(data: Dataset, count: int, detecting: Finder | None) -> Dataset:
    """Every video is opened here, so a damaged one shows before any training."""
    clips = [
        replace(clip, key_frames=key_frames_of(clip, count, detecting))
        for clip in track(data.clips, "Finding people")
    ]
    if empty := [clip for clip in clips if not clip.key_frames]:
        log.warning("%d clips show nobody; the first is %s.", len(empty), empty[0].place)
    return replace(data, clips=tuple(clips))
