"""A frozen backbone's parts, computed once for a fixed set of views and kept on disk."""

import zlib
from collections.abc import Sequence

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import Dataset

from ..models.branch import Branch
from ..models.roi_align import roi_align
from ..runtime.backends.host.inputs import HostInputs
from ..runtime.base.cache import cache_folder, digest, identity, recall, remember
from ..runtime.base.progress import track
from ..runtime.bundle.settings import BranchName, ModelSpec
from .augment import View, apply_view
from .data.clips import Clip
from .devices import best_device
from .recipe import AugmentSettings
from .samples import Key, Mirror, Sample, actors_of, labels_of


class Features(Dataset):
    """Like `Samples`, with parts `[slots, P, C]` as inputs. They are standardised by channel."""

    in_memory = True

    def __init__(
        self,
        clips: Sequence[Clip],
        spec: ModelSpec,
        name: BranchName,
        branch: Branch,
        augment: AugmentSettings,
    ) -> None:
        self._spec, self._name, self._backbone, self._augment = spec, name, branch.backbone, augment
        state = {
            k: v.cpu().contiguous()
            for k, v in branch.backbone.state_dict().items()
            if not k.startswith("standard")
        }
        settings = (
            spec.input,
            spec.branches[name],
            spec.head.parts,
            augment.model_dump(exclude={"dropout"}),
        )
        self._version = digest(safetensors.torch.save(state), name, repr(settings))
        self._views: list[list[Sample]] = []
        mirror = Mirror(spec)
        for clip in track([clip for clip in clips if clip.key_frames], f"Features of {name}"):
            stored = self._stored(clip)
            for number, key_frame in enumerate(clip.key_frames or ()):
                parts, boxes, chosen = (
                    stored[f"{number}.{key}"] for key in ("parts", "boxes", "chosen")
                )
                plain = labels_of(clip, key_frame, chosen.tolist(), spec)
                mask = (torch.arange(spec.input.actors) < len(chosen)).float()
                labels = [
                    mirror.labels(*plain) if self._is_mirrored(v) else plain
                    for v in range(len(parts))
                ]
                self._views.append(
                    [Sample(parts[v], boxes[v], mask, *one) for v, one in enumerate(labels) if one]
                )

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

    def _stored(self, clip: Clip) -> dict[str, Tensor]:
        subjects = [(m.key, m.people.boxes.tolist()) for m in clip.key_frames or ()]
        masks = (m.group.mask.tobytes() for m in clip.key_frames or () if m.group)
        key = digest(self._version, identity(clip.source), repr((subjects, clip.group)), *masks)
        folder = cache_folder("features") / key[:2]
        if content := recall(folder, key, "safetensors"):
            return safetensors.torch.load(content)
        tensors = self._compute(clip)
        remember(folder, key, "safetensors", safetensors.torch.save(tensors))
        return tensors

    @torch.no_grad()
    def _compute(self, clip: Clip) -> dict[str, Tensor]:
        settings, device = self._spec.input, best_device()
        inputs, tensors = HostInputs(settings, [self._name]), {}
        self._backbone.eval().to(device)
        for number, (key_frame, window) in enumerate(clip.windows_of(settings)):
            actors = actors_of(clip, key_frame, window, settings)
            plain = [
                torch.from_numpy(a)
                for a in (inputs.prepare(window)[self._name], actors.slots.boxes, actors.slots.mask)
            ]
            random = np.random.default_rng(
                [zlib.crc32(repr(clip.source.name).encode()), key_frame.key]
            )
            views = [
                View.random(self._augment, self._is_mirrored(v), random)
                for v in range(1, self._augment.views)
            ]
            parts, boxes = [], []
            for view in (View(), *views):
                frames, moved = apply_view(view, *plain)
                maps = self._backbone.extract(frames[None].to(device))
                parts.append(
                    roi_align(
                        maps, moved[None, : len(actors.chosen)].to(device), self._spec.head.parts
                    )[0]
                )
                boxes.append(moved)
            tensors[f"{number}.parts"] = torch.stack(parts).cpu().half()
            tensors[f"{number}.boxes"] = torch.stack(boxes)
            tensors[f"{number}.chosen"] = torch.from_numpy(actors.chosen)
        self._backbone.cpu()
        return tensors
