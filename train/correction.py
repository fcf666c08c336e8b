"""Correcting a model on a few clips, when those that it learnt from are gone.

Plain training on clips of one activity would teach it to give that answer everywhere. So only the
head's first matrix moves, by plain gradient steps, and no further than the clips need. Each step
is a sum of the clips' own features, and so changes little for footage that is unlike them.
"""

import json
from pathlib import Path

import torch
from torch import Tensor, nn

from ..runtime.base.errors import GroupactError
from ..runtime.base.files import whole_file
from ..runtime.base.progress import track
from .batches import batches, plain_keys
from .checkpoint import Model, save_checkpoint
from .data.clips import Dataset
from .devices import rank
from .fitting import trainable
from .loop import samples_for
from .recipe import Recipe
from .samples import Sample

MARGIN = 1.0  # of the true activity's logit over the next
STEPS = 200


def correct(model: Model, data: Dataset, recipe: Recipe, run: Path) -> Model:
    """Correct `model` on the training clips of `data`, and write it into `run`."""
    if not (clips := [clip for clip in data.split(*recipe.train_on) if clip.key_frames]):
        raise GroupactError(f"{data.root}: has no training clip with people in it.")
    for name, branch in model.branches.items():
        samples = samples_for(model, name, recipe, clips)
        module, weight = trainable(branch, samples).eval(), branch.head.embed.weight
        kept = list(batches(samples, plain_keys(len(samples), recipe.branch(name).batch_size)))
        for _ in track(range(STEPS), f"Correcting {name}"):
            total, gradient = 0.0, torch.zeros_like(weight)
            for batch in kept:
                loss = _loss(module, batch)
                total += loss.item()
                gradient += torch.autograd.grad(loss, weight)[0]
            if total < (MARGIN / 2) ** 2 or not gradient.any():
                break
            with torch.no_grad():  # Polyak's step, which needs no learning rate
                weight -= total / gradient.square().sum() * gradient
        branch.cpu()
    if rank() == 0:
        with whole_file(run / "history.json") as draft:
            draft.write_text(json.dumps({"recipe": recipe.model_dump(), "epochs": {}}, indent=1))
        save_checkpoint(model, run)
    return model


def _loss(module: nn.Module, batch: Sample) -> Tensor:
    """The squared hinge, which is zero for a sample that is right by the margin."""
    logits, truth = module(batch.inputs, batch.boxes, batch.mask)[0], batch.activity[:, None]
    lead = logits.gather(1, truth)[:, 0] - logits.scatter(1, truth, -torch.inf).amax(dim=1)
    return (MARGIN - lead).relu().square().sum()
