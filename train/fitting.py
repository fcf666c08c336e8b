"""Fitting one branch, an epoch at a time."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..models.branch import Branch
from ..models.head import Head
from ..runtime.base.errors import GroupactError
from .batches import batches, epoch_keys, plain_keys
from .devices import best_device, rank, shared_batch_norm, summed, world_size
from .features import Features
from .recipe import BranchRecipe
from .samples import UNLABELLED, Sample, Samples


class Epoch(NamedTuple):
    loss: float
    validation_accuracy: float | None


class _OnParts(nn.Module):
    """What is left to train of a branch whose backbone is frozen."""

    def __init__(self, head: Head) -> None:
        super().__init__()
        self.head = head

    def forward(self, parts: Tensor, boxes: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        return self.head.classify(parts, boxes, mask)


def trainable(branch: Branch, samples: Samples | Features) -> nn.Module:
    return (_OnParts(branch.head) if isinstance(samples, Features) else branch).to(best_device())


@torch.no_grad()
def predict(branch: Branch, samples: Samples | Features, batch_size: int) -> tuple[Tensor, Tensor]:
    """Each plain sample's activity logits, and its true class."""
    module = trainable(branch, samples).eval()
    rows = [
        (module(b.inputs, b.boxes, b.mask)[0].cpu(), b.activity.cpu())
        for b in batches(samples, plain_keys(len(samples), batch_size))
    ]
    return torch.cat([row[0] for row in rows]), torch.cat([row[1] for row in rows])


class Fitting:
    def __init__(
        self,
        branch: Branch,
        plan: BranchRecipe,
        seed: int,
        training: Samples | Features,
        validation: Samples | Features,
    ) -> None:
        if min(plan.batch_size, len(training)) < world_size():
            raise GroupactError(
                f"A batch is too small to share between {world_size()} processes. Raise batch_size."
            )
        self._branch, self._plan, self._seed = branch, plan, seed
        self._training, self._validation = training, validation
        self.module = trainable(branch, training)
        self._parallel = self.module
        if world_size() > 1:
            self._parallel = nn.parallel.DistributedDataParallel(
                self.module, find_unused_parameters=True
            )
        kind = (
            partial(torch.optim.SGD, momentum=0.9) if plan.optimiser == "sgd" else torch.optim.AdamW
        )
        self.optimiser = kind(self.module.parameters(), weight_decay=plan.weight_decay, fused=True)
        self._weights = None
        if plan.balanced:
            classes = branch.head.activity.out_features
            self._weights = median_frequency(training.activities, classes).to(best_device())
        self._on_gpu = best_device().type == "cuda"
        has_bf16 = not self._on_gpu or torch.cuda.is_bf16_supported(including_emulation=False)
        self._precision = torch.bfloat16 if has_bf16 else torch.float16
        self.scaler = torch.amp.GradScaler(enabled=not has_bf16)

    def run_epoch(self, epoch: int) -> Epoch:
        plan = self._plan
        keys = epoch_keys(self._training.epoch_length, plan.batch_size, self._seed, epoch)
        torch.manual_seed(self._seed + 1000 * epoch + rank())
        self.module.train()
        total = torch.zeros((), device=best_device())
        for step, batch in enumerate(
            batches(self._training, [k[rank() :: world_size()] for k in keys])
        ):
            self.optimiser.param_groups[0]["lr"] = learning_rate(plan, epoch + step / len(keys))
            with (
                torch.autocast(best_device().type, self._precision, enabled=self._on_gpu),
                shared_batch_norm(),
            ):
                logits = self._parallel(batch.inputs, batch.boxes, batch.mask)
            loss = _share_of_loss(logits, batch, len(keys[step]), self._weights)
            self.optimiser.zero_grad()
            self.scaler.scale(
                loss * world_size()
            ).backward()  # the processes' gradients are averaged
            self.scaler.step(self.optimiser)
            self.scaler.update()
            total += loss.detach()
        accuracy = None
        if len(self._validation):
            scores, truth = predict(self._branch, self._validation, plan.batch_size)
            accuracy = (scores.argmax(dim=-1) == truth).double().mean().item()
        return Epoch(summed(total).item() / len(keys), accuracy)


def learning_rate(plan: BranchRecipe, epochs_done: float) -> float:
    if plan.decay:
        return plan.learning_rate * plan.decay[0] ** (epochs_done // plan.decay[1])
    cosine = (1 + math.cos(math.pi * epochs_done / plan.epochs)) / 2
    return plan.final_learning_rate + cosine * (plan.learning_rate - plan.final_learning_rate)


def median_frequency(activities: Sequence[int], classes: int) -> Tensor:
    """Each class's weight in the loss. One that occurs only in mirror images weighs 1."""
    counts = torch.bincount(torch.tensor(activities), minlength=classes).float()
    return torch.where(counts > 0, counts[counts > 0].quantile(0.5) / counts, 1)


def _share_of_loss(
    logits: tuple[Tensor, ...], batch: Sample, batch_size: int, weights: Tensor | None
) -> Tensor:
    """This process's part of the mean over the whole batch."""
    loss = (
        functional.cross_entropy(logits[0].float(), batch.activity, weights, reduction="sum")
        / batch_size
    )
    if len(logits) > 1:
        actions = batch.actions.flatten()
        total = functional.cross_entropy(logits[1].flatten(0, 1).float(), actions, reduction="sum")
        loss = loss + total / summed((actions != UNLABELLED).sum()).clamp(min=1)
    return loss
