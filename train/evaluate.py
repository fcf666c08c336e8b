"""Scoring a checkpoint in PyTorch, or a bundle on the runtime's backend."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ..models.branch import Branch
from ..runtime.backends.protocol import Backend
from ..runtime.backends.selection import open_backend
from ..runtime.bundle import Bundle
from ..runtime.errors import GroupactError
from ..runtime.fusion import fuse
from ..runtime.manifest import MANIFEST
from ..runtime.people.actors import Slots
from ..runtime.progress import track
from ..runtime.settings import BranchName, ModelSpec
from .batches import batches, best_device
from .checkpoint import Model, load_checkpoint
from .clips import Clip, Dataset
from .metrics import measure
from .samples import Samples


class Predictions(NamedTuple):
    activity: np.ndarray  # [clips], the truth
    actions: np.ndarray  # [clips, slots], the truth
    activity_logits: np.ndarray
    action_logits: np.ndarray | None


@torch.no_grad()
def predict(branch: Branch, samples: Samples, batch_size: int = 4) -> Predictions:
    device = best_device()
    branch.to(device).eval()
    rows = [
        [t.cpu().numpy() for t in (b.activity, b.actions, *branch(b.frames, b.boxes, b.mask))]
        for b in batches(samples, [(i, False) for i in range(len(samples))], batch_size, device)
    ]
    return _joined([np.concatenate(column) for column in zip(*rows, strict=True)])


def evaluate_folder(
    folder: Path, data: Dataset, split: str, backend: str = "auto", precision: str = "auto"
) -> dict[str, Any]:
    """`folder` is a bundle or a training run."""
    if (folder / MANIFEST).exists():
        bundle = Bundle(folder)
        return evaluate(open_backend(bundle, backend, precision), bundle.spec, data, split)
    if (backend, precision) != ("auto", "auto"):
        raise GroupactError(
            f"{folder}: only a bundle has a backend and a precision. Export it first."
        )
    model = load_checkpoint(folder)
    return evaluate(model, model.spec, data, split)


def evaluate(model: Model | Backend, spec: ModelSpec, data: Dataset, split: str) -> dict[str, Any]:
    """The fused metrics, with each branch's own under "branches"."""
    splits = ("train", "validation", "test") if split == "all" else (split,)
    clips = data.split(*splits)
    if not clips:
        raise GroupactError(
            f"{data.root}: has no {split} clips with frames. Choose another --split."
        )
    found = {name: _predict_branch(model, spec, name, clips) for name in spec.branches}
    return {
        "split": split,
        "clips": len(clips),
        "missing_clips": sum(clip.split in splits for clip in data.missing),
        **_score(found, spec),
        "branches": {name: _score({name: one}, spec) for name, one in found.items()},
    }


def _predict_branch(
    model: Model | Backend, spec: ModelSpec, name: BranchName, clips: Sequence[Clip]
) -> Predictions:
    samples = Samples(clips, spec, name)
    if isinstance(model, Model):
        return predict(model.branches[name], samples)
    rows = []
    for index in track(range(len(samples)), f"Scoring {name}"):
        frames, boxes, mask, *truth = (tensor.numpy() for tensor in samples[index, False])
        logits = model.run(name, frames, Slots(boxes, mask)).logits
        rows.append([*truth, *(values for values in logits if values is not None)])
    return _joined([np.stack(column) for column in zip(*rows, strict=True)])


def _joined(columns: list[np.ndarray]) -> Predictions:
    return Predictions._make([*columns, None][:4])


def _score(found: dict[BranchName, Predictions], spec: ModelSpec) -> dict[str, Any]:
    truth = next(iter(found.values()))
    activity = fuse({name: one.activity_logits for name, one in found.items()}, spec.fusion)
    actions = {n: one.action_logits for n, one in found.items() if one.action_logits is not None}
    labelled = truth.actions >= 0
    action_accuracy = None
    if actions and labelled.any():
        chosen = fuse(actions, spec.fusion).argmax(-1)
        action_accuracy = float((chosen == truth.actions)[labelled].mean())
    metrics = measure(activity.argmax(-1), truth.activity, spec.activities)
    return metrics | {"action_accuracy": action_accuracy}
