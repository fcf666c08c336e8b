"""Scoring a checkpoint in PyTorch, or a bundle through the scorer that `run` uses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ..runtime.backends.host.inputs import HostInputs
from ..runtime.backends.protocol import BranchOutput, Logits, Scorer
from ..runtime.base.errors import GroupactError
from ..runtime.base.progress import track
from ..runtime.bundle.inputs import INPUTS
from ..runtime.bundle.settings import BranchName, ModelSpec
from ..runtime.people.actors import Slots
from ..runtime.pipeline.fusion import fuse
from .checkpoint import Model
from .data.clips import SPLITS, Clip, Dataset, class_of, label_key
from .devices import best_device
from .metrics import NO_ANSWER, measure
from .samples import actors_of, labels_of


class Eager:
    """A model as it was trained, with no rewrite."""

    def __init__(self, model: Model, device: torch.device | None = None) -> None:
        self._model, self._device = model, device or best_device()
        model.modules().eval().to(self._device)

    def open_scorer(self) -> "EagerScorer":
        return EagerScorer(self, self._model.spec)

    @torch.no_grad()
    def run(self, branch: BranchName, frames: np.ndarray, slots: Slots) -> BranchOutput:
        fields = (getattr(slots, name) for name in INPUTS[branch].head_inputs)
        window, *geometry = (torch.tensor(a, device=self._device)[None] for a in (frames, *fields))
        maps = self._model.branches[branch].backbone(window)
        activity, *actions = (
            t[0].cpu().numpy() for t in self._model.branches[branch].head(maps, *geometry)
        )
        return BranchOutput(
            [one.cpu().numpy() for one in maps], Logits(activity, actions[0] if actions else None)
        )


class EagerScorer(HostInputs):
    """Each decision from its own frames alone, as in training."""

    def __init__(self, model: Eager, spec: ModelSpec) -> None:
        super().__init__(spec.input, spec.branches)
        self._model = model

    def score(
        self, prepared: dict[BranchName, np.ndarray], subjects: Sequence[Slots]
    ) -> list[dict[BranchName, Logits]]:
        return [
            {name: self._model.run(name, one, slots).logits for name, one in prepared.items()}
            for slots in subjects
        ]


def only(data: Dataset, split: str) -> Dataset:
    splits = SPLITS if split == "all" else (split,)
    if not data.split(*splits):
        raise GroupactError(
            f"{data.root}: has no {split} clips with frames. Choose another --split."
        )
    missing = tuple(clip for clip in data.missing if clip.split in splits)
    return replace(data, clips=tuple(data.split(*splits)), missing=missing)


def clip_answers(scores: np.ndarray, clips: Sequence[Clip]) -> np.ndarray:
    """From a row of probabilities for each key frame, the class with the best mean in each clip."""
    ends = np.cumsum([len(clip.key_frames or ()) for clip in clips])
    return np.array(
        [
            rows.mean(axis=0).argmax() if len(rows) else NO_ANSWER
            for rows in np.split(scores, ends[:-1])
        ]
    )


def true_classes(clips: Sequence[Clip], spec: ModelSpec) -> np.ndarray:
    return np.array([class_of(clip.activity, spec.activities, clip.place) for clip in clips])


def evaluate(scorer: Scorer, spec: ModelSpec, data: Dataset) -> dict[str, Any]:
    """The fused metrics, with each branch's own under "branches"."""
    truth = true_classes(data.clips, spec)
    results: list[Mapping[BranchName, Logits]] = []
    true_actions = []
    for clip in track(data.clips, "Scoring"):
        for key_frame, window in clip.windows_of(spec.input):
            actors = actors_of(clip, key_frame, window, spec.input)
            results.append(scorer.score(scorer.prepare(window), [actors.slots])[0])
            true_actions.append(labels_of(clip, key_frame, actors.chosen.tolist(), spec)[1].numpy())
    if not results:
        raise GroupactError(
            f"{data.root}: nobody was found in any clip. Give boxes, or use another detector."
        )
    actions = np.stack(true_actions)
    merged = [index for index, name in enumerate(spec.activities) if label_key(name) in data.merged]

    def score(branches: Sequence[BranchName]) -> dict[str, Any]:
        def fused(part: str) -> np.ndarray:
            return fuse(
                {b: np.stack([getattr(one[b], part) for one in results]) for b in branches},
                spec.fusion,
            )

        metrics = measure(
            clip_answers(fused("activity"), data.clips), truth, spec.activities, merged
        )
        right = (
            (fused("actions").argmax(-1) == actions)[actions >= 0] if spec.actions else np.empty(0)
        )
        return metrics | {"action_accuracy": float(right.mean()) if right.size else None}

    return {
        "clips": len(data.clips),
        "missing_clips": len(data.missing),
        "clips_without_people": sum(not clip.key_frames for clip in data.clips),
        **score(list(spec.branches)),
        "branches": {name: score([name]) for name in spec.branches},
    }
