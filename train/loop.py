"""Training. Each branch is fitted on its own, as in the paper."""

import copy
import logging
import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..models.branch import Branch
from ..runtime.errors import GroupactError
from ..runtime.progress import track
from ..runtime.settings import BranchName
from .batches import batches, best_device
from .checkpoint import CHECKPOINT, Model, save_checkpoint
from .clips import Dataset
from .evaluate import predict
from .pretrained import load_pretrained
from .recipe import Recipe
from .samples import UNLABELLED, Sample, Samples

log = logging.getLogger(__name__)


def train(data: Dataset, recipe: Recipe, run: Path) -> Model:
    """Fit every branch of the recipe and write the checkpoint into `run`."""
    if (run / CHECKPOINT).exists():
        raise GroupactError(f"{run}: already holds a trained model. Choose another folder.")
    if len(data.activities) < 2:
        raise GroupactError(f"{data.root}: has only one activity. Add clips of another.")
    held_out = data.split("validation") if recipe.validation else []
    clips = data.split("train") if recipe.validation else data.split("train", "validation")
    if not clips:
        raise GroupactError(
            f"{data.root}: has no training clips. See docs/training.md for the splits."
        )
    model = Model.random(recipe.spec(data.activities, data.actions, trained=True), recipe.seed)
    for name, branch in model.branches.items():  # all first, so that a missing file shows now
        load_pretrained(branch.backbone, name, recipe.branch(name))
    run.mkdir(parents=True, exist_ok=True)
    log.info(
        "Training on %d clips, validating on %d, on %s.", len(clips), len(held_out), best_device()
    )
    for name, branch in model.branches.items():
        training, validation = (Samples(part, model.spec, name) for part in (clips, held_out))
        _fit(branch, name, recipe, training, validation)
    save_checkpoint(model, run)
    return model


def loss_of(logits: tuple[Tensor, ...], batch: Sample) -> Tensor:
    loss = functional.cross_entropy(logits[0].float(), batch.activity)
    if len(logits) > 1:
        actions = batch.actions.flatten()
        total = functional.cross_entropy(logits[1].flatten(0, 1).float(), actions, reduction="sum")
        loss = loss + total / (actions != UNLABELLED).sum().clamp(min=1)
    return loss


def _fit(
    branch: Branch, name: BranchName, recipe: Recipe, training: Samples, validation: Samples
) -> None:
    plan, device = recipe.branch(name), best_device()
    torch.manual_seed(recipe.seed)
    branch.to(device).backbone.requires_grad_(not plan.frozen)
    optimiser = torch.optim.Adam(
        [p for p in branch.parameters() if p.requires_grad], plan.learning_rate
    )
    steps = plan.epochs * math.ceil(len(training) / plan.batch_size)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(
        optimiser, steps, plan.final_learning_rate
    )
    best, kept = -1.0, None
    for epoch in track(range(plan.epochs), f"Training {name}"):
        random = np.random.default_rng([recipe.seed, epoch])
        flips = (random.random(len(training)) < 0.5) & recipe.flip
        keys = list(zip(random.permutation(len(training)).tolist(), flips.tolist(), strict=True))
        branch.train().backbone.train(not plan.frozen)
        losses = []
        for batch in batches(training, keys, plan.batch_size, device):
            loss = loss_of(branch(batch.frames, batch.boxes, batch.mask), batch)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        if not np.isfinite(losses).all():
            raise GroupactError(
                f"The {name} branch diverged in epoch {epoch + 1}. Lower its learning_rate."
            )
        report = f"{name} epoch {epoch + 1}/{plan.epochs}: loss {np.mean(losses):.3f}"
        if len(validation):
            found = predict(branch, validation, plan.batch_size)
            accuracy = (found.activity_logits.argmax(-1) == found.activity).mean()
            report += f", validation accuracy {accuracy:.1%}"
            if accuracy >= best:
                best, kept = accuracy, copy.deepcopy(branch.state_dict())
        log.info(report)
    if kept:
        branch.load_state_dict(kept)
    branch.cpu().eval()
