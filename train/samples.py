"""Clips as the tensors that one branch trains on. They come from the runtime's own code."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from ..runtime.errors import GroupactError
from ..runtime.inputs import HostInputs
from ..runtime.progress import track
from ..runtime.settings import BranchName, ModelSpec
from .clips import Clip, label_key, mirrored_labels

UNLABELLED = -100  # cross-entropy's default for "ignore"
MEMORY_BYTES = 4 << 30  # a data set up to this size is prepared once and kept


class Sample(NamedTuple):
    frames: Tensor  # InputSettings.shape
    boxes: Tensor  # [slots, 4]
    mask: Tensor  # [slots]
    activity: Tensor  # []
    actions: Tensor  # [slots]


class Samples(Dataset):
    """Indexed by (clip, whether to mirror it)."""

    def __init__(self, clips: Sequence[Clip], spec: ModelSpec, branch: BranchName) -> None:
        self._clips, self._spec, self._branch = clips, spec, branch
        self._mirrored_activities = torch.tensor(mirrored_labels(spec.activities))
        self._mirrored_actions = torch.tensor(mirrored_labels(spec.actions), dtype=torch.long)
        size = len(clips) * np.prod(spec.input.shape(branch)) * (4 if branch == "flow" else 1)
        self.in_memory = bool(size <= MEMORY_BYTES)
        kept = clips if self.in_memory else []
        self._kept = [self._load(clip) for clip in track(kept, f"Preparing {branch}")]

    def __len__(self) -> int:
        return len(self._clips)

    def __getitem__(self, key: tuple[int, bool]) -> Sample:
        index, flip = key
        sample = self._kept[index] if self.in_memory else self._load(self._clips[index])
        return self._mirror(sample) if flip else sample

    def _load(self, clip: Clip) -> Sample:
        settings = self._spec.input
        window = clip.window(settings)
        cast = clip.cast(window, settings)
        frames = HostInputs(settings, [self._branch]).stage(window)[self._branch]
        actions = torch.full((settings.actors,), UNLABELLED)
        if clip.actions and self._spec.actions:
            for slot, person in enumerate(cast.chosen):
                actions[slot] = _class_of(clip.actions[person], self._spec.actions, clip)
        arrays = map(torch.from_numpy, (frames, cast.slots.boxes, cast.slots.mask))
        activity = torch.tensor(_class_of(clip.activity, self._spec.activities, clip))
        return Sample._make((*arrays, activity, actions))

    def _mirror(self, sample: Sample) -> Sample:
        activity, actions = self._mirrored_activities[sample.activity], sample.actions.clone()
        actions[actions != UNLABELLED] = self._mirrored_actions[actions[actions != UNLABELLED]]
        if activity < 0 or (actions == -1).any():
            return sample
        frames = sample.frames.flip(-1)
        if self._branch == "flow":
            frames[:, 0] *= -1
        x1, y1, x2, y2 = sample.boxes.unbind(-1)
        boxes = torch.stack([1 - x2, y1, 1 - x1, y2], dim=-1) * sample.mask[:, None]
        return Sample(frames, boxes, sample.mask, activity, actions)


def _class_of(label: str, labels: Sequence[str], clip: Clip) -> int:
    keys = [label_key(one) for one in labels]
    if label_key(label) not in keys:
        raise GroupactError(f"{clip.place}: the model has no {label!r}, only {', '.join(labels)}.")
    return keys.index(label_key(label))
