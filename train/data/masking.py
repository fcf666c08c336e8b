"""Each labelled group's crop and mask, for a still-image model."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...runtime.base.cache import cache_folder, digest, identity, recall, remember
from ...runtime.base.errors import GroupactError
from ...runtime.bundle.settings import ModelSpec
from ...runtime.frames.group import Group
from ...runtime.people.groups import whole_pixels
from ...runtime.people.masks import Masker, mask_file, masked_group, no_segmenter
from .clips import Clip


@dataclass(frozen=True)
class Masking:
    """A segmenter from the caller. It is opened only if no file and no cached mask serves."""

    spec: ModelSpec
    version: str = "none"  # changes when its answers would
    open: Callable[[], Masker] = field(default=lambda: no_segmenter)  # mask files alone

    @cached_property
    def _masker(self) -> Masker:
        return self.open()

    def groups(self, clip: Clip, keys: Sequence[int]) -> list[Group]:
        """The clip's group in each key frame. With no box, it is the whole picture."""
        settings, masker = self.spec.input, (lambda: self._masker) if self.spec.sees_masks else None
        own = mask_file(clip.source) if clip.source.is_file() else None
        shape = (keys, clip.group, settings.height, settings.width, self.spec.sees_masks)
        key = digest(identity(clip.source), identity(own) if own else self.version, repr(shape))
        folder = cache_folder("masks") / key[:2]
        if content := recall(folder, key, "npz"):
            return list(map(Group, *np.load(io.BytesIO(content)).values()))
        groups = []
        for frame in (window.key for window in clip.windows(keys, settings)):
            box = whole_pixels(np.array(clip.group or (0, 0, *frame.size)), frame.size)
            if box is None:
                raise GroupactError(
                    "{}: its box is outside the {}×{} picture. ".format(clip.place, *frame.size)
                    + "Give it in the pixels of the upright picture."
                )
            groups.append(masked_group(frame, box, settings, masker))
        np.savez_compressed(file := io.BytesIO(), [g.box for g in groups], [g.mask for g in groups])
        remember(folder, key, "npz", file.getvalue())
        return groups
