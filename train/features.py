"""A frozen backbone's parts, computed once for a fixed set of views and kept on disk."""

import copy
import zlib
from collections.abc import Sequence

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import Dataset

from ..models.backbone import Backbone
from ..models.branch import Branch
from ..models.roi_align import roi_align
from ..runtime.backends.host.inputs import HostInputs
from ..runtime.base.cache import cache_folder, digest, identity, recall, remember
from ..runtime.base.progress import track
from ..runtime.bundle.settings import BranchName, ModelSpec
from ..runtime.frames.windows import Window
from .augment import View, apply_view
from .data.clips import Clip, KeyFrame
from .devices import best_device
from .recipe import Recipe
from .samples import Key, Mirror, Sample, actors_of, labels_of


class Features(Dataset):
    """Like `Samples`, with parts `[slots, P, C]` as inputs. They are standardised by channel."""

    in_memory = is_by_slot = True

    def __init__(
        self,
        clips: Sequence[Clip],
        spec: ModelSpec,
        name: BranchName,
        branch: Branch,
        recipe: Recipe,
    ) -> None:
        self._spec, self._name, self._backbone = spec, name, branch.backbone
        self._augment, self._in_bfloat16 = recipe.augment_of(name), recipe.branch(name).bfloat16
        state = {
            k: v.cpu().contiguous()
            for k, v in branch.backbone.state_dict().items()
            if not k.startswith("standard")
        }
        self._parts = spec.head_of(name).parts
        self._version = digest(safetensors.torch.save(state), name, self._settings())
        self._mirror = Mirror(spec)
        self._extractor: Backbone | None = None
        self._views = [
            self._samples(clip, key_frame, stored)
            for clip in track([clip for clip in clips if clip.key_frames], f"Features of {name}")
            for key_frame, stored in self._stored(clip)
        ]
        self._extractor = None
        self.epoch_length = len(self._views)
        self.activities = [int(views[0].activity) for views in self._views]

    def __len__(self) -> int:
        return len(self._views)

    def __getitem__(self, key: Key) -> Sample:
        index, seed = key
        random, views = np.random.default_rng(seed or 0), self._views[index]
        sample = views[0 if seed is None else random.integers(len(views))]
        parts = self._backbone.standardise(sample.inputs.float())
        if seed is not None and (share := self._augment.dropout):
            parts *= torch.from_numpy(random.random(parts.shape[-1]) >= share) / (1 - share)
        return sample._replace(
            inputs=functional.pad(parts, (0, 0, 0, 0, 0, len(sample.mask) - len(parts)))
        )

    def statistics(self) -> tuple[Tensor, Tensor]:
        """Each channel's mean and standard deviation, over the actors of the plain views."""
        rows = torch.cat(
            [views[0].inputs.flatten(0, 1) for views in self._views[:: len(self) // 2000 + 1]]
        ).float()
        return rows.mean(dim=0), rows.std(dim=0, correction=0)

    def _is_mirrored(self, view: int) -> bool:
        return bool(self._augment.flip) and view % 2 == 1

    def _settings(self) -> str:
        """All that the features depend on, beside the weights and the clip.

        The rest of the window is no part of it, so `accurate` takes over the features of `edge`.
        """
        settings = self._spec.input
        ticks = [tick - settings.before for tick in settings.ticks(self._name)]
        inputs = settings.model_dump(exclude={"before", "after", "motion_ticks"})
        branch = self._spec.branches[self._name].model_dump(exclude={"head"})
        augment = self._augment.model_dump(exclude={"dropout", "jitter"})
        views = augment if self._augment.views > 1 else None
        return repr((inputs, ticks, branch, self._parts, views, self._in_bfloat16))

    def _samples(self, clip: Clip, key_frame: KeyFrame, stored: dict[str, Tensor]) -> list[Sample]:
        plain = labels_of(clip, key_frame, stored["chosen"].tolist(), self._spec)
        labels = (
            self._mirror.labels(plain) if self._is_mirrored(view) else plain
            for view in range(self._augment.views)
        )
        views = zip(stored["parts"], stored["boxes"], labels, strict=True)
        return [Sample(parts, boxes, stored["mask"], *one) for parts, boxes, one in views if one]

    def _stored(self, clip: Clip) -> list[tuple[KeyFrame, dict[str, Tensor]]]:
        source = digest(self._version, identity(clip.source), repr(clip.group))
        folder, keys, contents = cache_folder("features") / source[:2], {}, {}
        for one in clip.key_frames or ():
            mask = one.group.mask.tobytes() if one.group else b""
            keys[one] = digest(source, repr((one.key, one.people.boxes.tolist())), mask)
            contents[one] = recall(folder, keys[one], "safetensors")
        if new := [one for one, content in contents.items() if not content]:
            inputs = HostInputs(self._spec.input, [self._name])
            for one, window in clip.windows_of(self._spec.input, new):
                contents[one] = content = self._compute(clip, one, window, inputs)
                remember(folder, keys[one], "safetensors", content)
        return [(one, safetensors.torch.load(contents[one] or b"")) for one in keys]

    @torch.no_grad()
    def _compute(
        self, clip: Clip, key_frame: KeyFrame, window: Window, inputs: HostInputs
    ) -> bytes:
        device, actors = best_device(), actors_of(clip, key_frame, window, self._spec.input)
        self._extractor = extractor = self._extractor or _fast_copy(self._backbone).to(device)
        plain, places, mask = map(
            torch.from_numpy,
            (inputs.prepare(window)[self._name], actors.slots.boxes, actors.slots.mask),
        )
        random = np.random.default_rng([zlib.crc32(repr(clip.source.name).encode()), key_frame.key])
        views = [
            View.random(self._augment, self._is_mirrored(view), random)
            for view in range(1, self._augment.views)
        ]
        parts, boxes = [], []
        for view in (View(), *views):
            frames, moved = apply_view(view, plain, places, mask, len(actors.chosen))
            with torch.autocast(device.type, torch.bfloat16, enabled=self._in_bfloat16):
                maps = [one.float() for one in extractor.extract(frames[None].to(device))]
            parts.append(roi_align(maps, moved[None, mask > 0].to(device), self._parts)[0])
            boxes.append(moved)
        return safetensors.torch.save(
            {
                "parts": torch.stack(parts).cpu().half(),
                "boxes": torch.stack(boxes),
                "mask": mask,
                "chosen": torch.from_numpy(actors.chosen),
            }
        )


def _fast_copy(backbone: Backbone) -> Backbone:
    """2D convolutions are faster with channels last, a layout that a checkpoint cannot store."""
    fast = copy.deepcopy(backbone).eval()
    for layer in fast.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.contiguous(memory_format=torch.channels_last)
    return fast
