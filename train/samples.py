"""Clips as the tensors that one branch trains on. They come from the runtime's own code."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from ..runtime.cache import digest
from ..runtime.errors import GroupactError
from ..runtime.files import whole_file
from ..runtime.inputs import HostInputs
from ..runtime.people.actors import Cast
from ..runtime.settings import BranchName, InputSettings, ModelSpec
from ..runtime.sources import DEFAULT_FRAME_RATE
from ..runtime.windows import Window
from .augment import View, apply_view
from .data.clips import Clip, Moment, cast_in, class_of, mirrored_labels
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


def cast_of(clip: Clip, moment: Moment, window: Window, settings: InputSettings) -> Cast:
    cast = cast_in(moment, window, settings)
    if not len(cast.chosen):
        raise GroupactError(
            "{}: no box lies in the {}×{} picture. ".format(clip.place, *window.key.size)
            + "Give boxes in the pixels of these frames."
        )
    return cast


def labels_of(
    clip: Clip, moment: Moment, chosen: Sequence[int], spec: ModelSpec
) -> tuple[Tensor, Tensor]:
    """The activity's class, and each slot's action. `chosen` gives the person in each slot."""
    actions = torch.full((spec.input.actors,), UNLABELLED)
    for slot, person in enumerate(chosen if moment.actions and spec.actions else ()):
        if action := moment.actions[person]:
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
        self._items = [(clip, moment) for clip in clips for moment in clip.moments or ()]
        self._nearby = [
            self._within_window(*item) if branch == "static" else [] for item in self._items
        ]
        count = len(self._items) + sum(map(len, self._nearby))
        size = count * np.prod(spec.input.shape(branch)) * (4 if branch == "flow" else 1)
        self.in_memory = bool(size <= MEMORY_BYTES)
        self.epoch_length = len(self._items) * (2 if augment.flip == "both" else 1)
        self.activities = [class_of(c.activity, spec.activities, c.place) for c, _ in self._items]
        self._kept: dict[Moment, Sample] = {}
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
        clip, moment = self._items[index]
        if seed is None:
            return self._load(clip, moment)
        random = np.random.default_rng(seed)
        choices = [moment, *self._nearby[index]]
        sample = self._load(clip, choices[random.integers(len(choices))])
        flip = self._augment.flip
        mirrored = (
            again if flip == "both" else flip and random.random() < 0.5
        ) and self._mirror.labels(*sample[3:])
        view = View.random(self._augment, bool(mirrored), random)
        return Sample(*apply_view(view, *sample[:3]), sample.mask, *(mirrored or sample[3:]))

    def _within_window(self, clip: Clip, moment: Moment) -> list[Moment]:
        settings = self._spec.input
        scale = DEFAULT_FRAME_RATE / settings.frame_rate
        return [
            m
            for m in clip.nearby()
            if -settings.before * scale <= m.key - moment.key <= settings.after * scale
        ]

    def _load(self, clip: Clip, moment: Moment) -> Sample:
        if moment in self._kept:
            return self._kept[moment]
        ((_, window),) = clip.windows_of(self._spec.input, [moment])
        cast = cast_of(clip, moment, window, self._spec.input)
        frames, boxes, mask = map(
            torch.from_numpy, (self._stage(clip, window), cast.slots.boxes, cast.slots.mask)
        )
        sample = Sample(
            frames, boxes, mask, *labels_of(clip, moment, cast.chosen.tolist(), self._spec)
        )
        if self.in_memory:
            self._kept[moment] = sample
        return sample

    def _stage(self, clip: Clip, window: Window) -> np.ndarray:
        file = (
            self._scratch and self._scratch / f"{digest(repr((clip.source, window.key.index)))}.npy"
        )
        if file and file.exists():
            return np.load(file)
        frames = HostInputs(self._spec.input, [self._branch]).stage(window)[self._branch]
        if file:
            with whole_file(file) as draft:
                np.save(draft, frames)
        return frames
