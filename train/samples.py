"""Clips as the tensors that one branch trains on. They come from the runtime's own code."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from ..runtime.backends.host.inputs import HostInputs
from ..runtime.base.cache import digest, identity
from ..runtime.base.errors import GroupactError
from ..runtime.base.files import whole_file
from ..runtime.bundle.settings import BranchName, InputSettings, ModelSpec
from ..runtime.frames.windows import Window
from ..runtime.people.actors import Actors
from ..runtime.sources import DEFAULT_FRAME_RATE
from .augment import View, apply_view, view_of_tracks
from .data.clips import Clip, KeyFrame, actors_in, class_of, mirrored_labels
from .recipe import AugmentSettings

UNLABELLED = -100  # cross-entropy's default for "ignore"
MEMORY_BYTES = 4 << 30  # a data set up to this size is prepared once and kept
Key = tuple[int, int | None]  # a sample, and the seed of its augmentation if it is to have any


class Labels(NamedTuple):
    activity: Tensor
    actions: Tensor


class Sample(NamedTuple):
    inputs: Tensor  # frames of InputSettings.shape, a frozen backbone's parts, or tracks' motion
    boxes: Tensor  # [slots, 4]
    mask: Tensor  # [slots]
    activity: Tensor  # []
    actions: Tensor  # [slots]

    @property
    def labels(self) -> Labels:
        return Labels(self.activity, self.actions)


def actors_of(clip: Clip, key_frame: KeyFrame, window: Window, settings: InputSettings) -> Actors:
    actors = actors_in(key_frame, window, settings)
    if not actors.slots.mask.any():
        raise GroupactError(
            "{}: no box lies in the {}×{} picture. ".format(clip.place, *window.key.size)
            + "Give boxes in the pixels of these frames."
        )
    return actors


def labels_of(clip: Clip, key_frame: KeyFrame, chosen: Sequence[int], spec: ModelSpec) -> Labels:
    """The activity's class, and each slot's action. `chosen` gives the person in each slot."""
    actions = torch.full((spec.input.actors,), UNLABELLED)
    for slot, person in enumerate(chosen if key_frame.actions and spec.actions else ()):
        if action := key_frame.actions[person]:
            actions[slot] = class_of(action, spec.actions, clip.place)
    return Labels(torch.tensor(class_of(clip.activity, spec.activities, clip.place)), actions)


class Mirror:
    def __init__(self, spec: ModelSpec) -> None:
        self._activities = torch.tensor(mirrored_labels(spec.activities))
        self._actions = torch.tensor(mirrored_labels(spec.actions), dtype=torch.long)

    def labels(self, plain: Labels) -> Labels | None:
        """None if the mirror image belongs to no class."""
        activity, actions = self._activities[plain.activity], plain.actions.clone()
        known = actions != UNLABELLED
        actions[known] = self._actions[actions[known]]
        return None if activity < 0 or (actions == -1).any() else Labels(activity, actions)


class Samples(Dataset):
    """One for each key frame. Flow too large for memory is kept in `scratch`, if it fits."""

    def __init__(
        self,
        clips: Sequence[Clip],
        spec: ModelSpec,
        branch: BranchName,
        augment: AugmentSettings,
        scratch: Path | None = None,
    ) -> None:
        self._spec, self._branch, self._augment, self._mirror = spec, branch, augment, Mirror(spec)
        self._items = [(clip, key_frame) for clip in clips for key_frame in clip.key_frames or ()]
        self._nearby = [
            self._within_window(*item) if branch == "static" else [] for item in self._items
        ]
        count = len(self._items) + sum(map(len, self._nearby))
        size = count * np.prod(spec.input.shape(branch)) * (4 if branch == "flow" else 1)
        self.is_by_slot = branch == "tracks"  # whether the inputs have a row for each slot
        self.in_memory = bool(size <= MEMORY_BYTES)
        self.epoch_length = len(self._items) * (2 if augment.flip == "both" else 1)
        self.activities = [class_of(c.activity, spec.activities, c.place) for c, _ in self._items]
        self._kept: dict[KeyFrame, tuple[Sample, int]] = {}
        wants_disk = branch == "flow" and not self.in_memory
        self._scratch = (
            scratch
            if wants_disk and scratch and size < shutil.disk_usage(scratch.parent).free / 2
            else None
        )

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, key: Key) -> Sample:
        (again, index), seed = divmod(key[0], len(self)), key[1]
        clip, key_frame = self._items[index]
        if seed is None:
            return self._load(clip, key_frame)[0]
        random = np.random.default_rng(seed)
        choices = [key_frame, *self._nearby[index]]
        sample, people = self._load(clip, choices[random.integers(len(choices))])
        flip = self._augment.flip
        wanted = again if flip == "both" else flip and random.random() < 0.5
        mirrored = self._mirror.labels(sample.labels) if wanted else None
        view = View.random(self._augment, bool(mirrored), random)
        if self._branch == "tracks":
            noise = torch.from_numpy(random.normal(0, self._augment.jitter, sample.boxes.shape))
            seen = view_of_tracks(view, sample.inputs, sample.boxes, sample.mask, noise.float())
        else:
            seen = apply_view(view, sample.inputs, sample.boxes, sample.mask, people)
        return Sample(*seen, sample.mask, *(mirrored or sample.labels))

    def _within_window(self, clip: Clip, key_frame: KeyFrame) -> list[KeyFrame]:
        settings = self._spec.input
        scale = DEFAULT_FRAME_RATE / settings.frame_rate
        return [
            m
            for m in clip.nearby()
            if -settings.before * scale <= m.key - key_frame.key <= settings.after * scale
        ]

    def _load(self, clip: Clip, key_frame: KeyFrame) -> tuple[Sample, int]:
        """The plain sample, and how many of its slots hold people."""
        if key_frame in self._kept:
            return self._kept[key_frame]
        ((_, window),) = clip.windows_of(self._spec.input, [key_frame])
        actors = actors_of(clip, key_frame, window, self._spec.input)
        slots = actors.slots
        inputs = slots.motion if self._branch == "tracks" else self._frames(clip, window)
        seen, boxes, mask = map(torch.from_numpy, (inputs, slots.boxes, slots.mask))
        labels = labels_of(clip, key_frame, actors.chosen.tolist(), self._spec)
        sample = Sample(seen, boxes, mask, *labels)
        if self.in_memory:
            self._kept[key_frame] = sample, len(actors.chosen)
        return sample, len(actors.chosen)

    def _frames(self, clip: Clip, window: Window) -> np.ndarray:
        settings, file = self._spec.input, None
        if self._scratch:
            key = digest(identity(clip.source), str(window.key.index), settings.model_dump_json())
            if (file := self._scratch / f"{key}.npy").exists():
                return np.load(file)
        frames = HostInputs(settings, [self._branch]).prepare(window)[self._branch]
        if file:
            with whole_file(file) as draft:
                np.save(draft, frames)
        return frames
