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
from ..runtime.base.cache import digest
from ..runtime.base.errors import GroupactError
from ..runtime.base.files import whole_file
from ..runtime.bundle.settings import BranchName, InputSettings, ModelSpec
from ..runtime.frames.windows import Window
from ..runtime.people.actors import Actors
from ..runtime.sources import DEFAULT_FRAME_RATE
from .augment import View, apply_view
from .data.clips import Clip, KeyFrame, actors_in, class_of, mirrored_labels
from .recipe import AugmentSettings

UNLABELLED = -100  # cross-entropy's default for "ignore"
MEMORY_BYTES = 4 << 30  # a data set up to this size is prepared once and kept
Key = tuple[int, int | None]  # a sample, and the seed of its augmentation if it is to have any


class Sample(NamedTuple):
    inputs: Tensor  # frames of InputSettings.shape, or a frozen backbone's parts
    boxes: Tensor  # [slots, 4]
    mask: Tensor  # [slots]
    activity: Tensor  # []
    actions: Tensor  # [slots]


def actors_of(clip: Clip, key_frame: KeyFrame, window: Window, settings: InputSettings) -> Actors:
    actors = actors_in(key_frame, window, settings)
    if not len(actors.chosen):
        raise GroupactError(
            "{}: no box lies in the {}×{} picture. ".format(clip.place, *window.key.size)
            + "Give boxes in the pixels of these frames."
        )
    return actors


def labels_of(
    clip: Clip, key_frame: KeyFrame, chosen: Sequence[int], spec: ModelSpec
) -> tuple[Tensor, Tensor]:
    """The activity's class, and each slot's action. `chosen` gives the person in each slot."""
    actions = torch.full((spec.input.actors,), UNLABELLED)
    for slot, person in enumerate(chosen if key_frame.actions and spec.actions else ()):
        if action := key_frame.actions[person]:
            actions[slot] = class_of(action, spec.actions, clip.place)
    return torch.tensor(class_of(clip.activity, spec.activities, clip.place)), actions


class Mirror:
    def __init__(self, spec: ModelSpec) -> None:
        self._activities = torch.tensor(mirrored_labels(spec.activities))
        self._actions = torch.tensor(mirrored_labels(spec.actions), dtype=torch.long)

    def labels(self, activity: Tensor, actions: Tensor) -> tuple[Tensor, Tensor] | None:
        """None if the mirror image belongs to no class."""
        activity, actions, known = (
            self._activities[activity],
            actions.clone(),
            actions != UNLABELLED,
        )
        actions[known] = self._actions[actions[known]]
        return None if activity < 0 or (actions == -1).any() else (activity, actions)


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
        self.in_memory = bool(size <= MEMORY_BYTES)
        self.epoch_length = len(self._items) * (2 if augment.flip == "both" else 1)
        self.activities = [class_of(c.activity, spec.activities, c.place) for c, _ in self._items]
        self._kept: dict[KeyFrame, Sample] = {}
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
            return self._load(clip, key_frame)
        random = np.random.default_rng(seed)
        choices = [key_frame, *self._nearby[index]]
        sample = self._load(clip, choices[random.integers(len(choices))])
        flip = self._augment.flip
        mirrored = (
            again if flip == "both" else flip and random.random() < 0.5
        ) and self._mirror.labels(*sample[3:])
        view = View.random(self._augment, bool(mirrored), random)
        return Sample(*apply_view(view, *sample[:3]), sample.mask, *(mirrored or sample[3:]))

    def _within_window(self, clip: Clip, key_frame: KeyFrame) -> list[KeyFrame]:
        settings = self._spec.input
        scale = DEFAULT_FRAME_RATE / settings.frame_rate
        return [
            m
            for m in clip.nearby()
            if -settings.before * scale <= m.key - key_frame.key <= settings.after * scale
        ]

    def _load(self, clip: Clip, key_frame: KeyFrame) -> Sample:
        if key_frame in self._kept:
            return self._kept[key_frame]
        ((_, window),) = clip.windows_of(self._spec.input, [key_frame])
        actors = actors_of(clip, key_frame, window, self._spec.input)
        frames, boxes, mask = map(
            torch.from_numpy, (self._stage(clip, window), actors.slots.boxes, actors.slots.mask)
        )
        sample = Sample(
            frames, boxes, mask, *labels_of(clip, key_frame, actors.chosen.tolist(), self._spec)
        )
        if self.in_memory:
            self._kept[key_frame] = sample
        return sample

    def _stage(self, clip: Clip, window: Window) -> np.ndarray:
        file = (
            self._scratch and self._scratch / f"{digest(repr((clip.source, window.key.index)))}.npy"
        )
        if file and file.exists():
            return np.load(file)
        frames = HostInputs(self._spec.input, [self._branch]).prepare(window)[self._branch]
        if file:
            with whole_file(file) as draft:
                np.save(draft, frames)
        return frames
