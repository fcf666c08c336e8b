"""Correcting a model on a few clips, when those that it learnt from are gone.

Plain training on clips of one activity would teach it to give that answer everywhere. So only the
head's first matrix moves, and no further than the clips need. Groups that never were, put together
from the actors of different clips, stand in for all other footage, and must keep their old scores.
"""

import copy
import json
from functools import partial
from pathlib import Path

import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from ..models.branch import Branch
from ..models.head import Head
from ..runtime.base.errors import GroupactError
from ..runtime.base.files import whole_file
from ..runtime.base.progress import track
from .batches import batches, plain_keys
from .checkpoint import Model, save_checkpoint
from .data.clips import Dataset
from .devices import rank
from .features import Features
from .fitting import trainable
from .loop import samples_for
from .recipe import Recipe
from .samples import Sample, Samples

MARGIN = 1.0  # of the true activity's logit over the next
STEPS, BATCH, LEARNING_RATE = 300, 32, 1e-3


def correct(model: Model, data: Dataset, recipe: Recipe, run: Path) -> Model:
    """Correct `model` on the training clips of `data`, and write it into `run`."""
    if not (clips := [clip for clip in data.split(*recipe.train_on) if clip.key_frames]):
        raise GroupactError(f"{data.root}: has no training clip with people in it.")
    for name, branch in model.branches.items():
        samples = samples_for(model, name, recipe, clips)
        _correct_head(branch.head, _head_inputs(branch, samples), f"Correcting {name}")
        branch.cpu()
    if rank() == 0:
        with whole_file(run / "history.json") as draft:
            draft.write_text(json.dumps({"recipe": recipe.model_dump(), "epochs": {}}, indent=1))
        save_checkpoint(model, run)
    return model


@torch.no_grad()
def _head_inputs(branch: Branch, samples: Samples | Features) -> Sample:
    """All the samples as one batch, whose inputs are the parts that enter the graphs."""
    module, rows, seen = trainable(branch, samples).eval(), [], []
    with branch.head.graphs.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
        for batch in batches(samples, plain_keys(len(samples), 1)):
            module(batch.inputs, batch.boxes, batch.mask)
            rows.append([field[0] for field in batch._replace(inputs=seen.pop())])
    parts, boxes, mask, activity, actions = map(list, zip(*rows, strict=True))
    padded = partial(pad_sequence, batch_first=True)
    return Sample(
        padded(parts), padded(boxes), padded(mask), torch.stack(activity), padded(actions)
    )


def _correct_head(head: Head, clips: Sample, task: str) -> None:
    earlier, random = copy.deepcopy(head), torch.Generator().manual_seed(0)
    optimiser = torch.optim.Adam([head.embed.weight], LEARNING_RATE)
    actors, count = clips.inputs[clips.mask > 0], len(clips.mask)
    for _ in track(range(STEPS), task):
        rows = torch.randperm(count, generator=random)[:BATCH]
        parts, boxes, mask, truth, _ = (field[rows] for field in clips)
        logits, truth = head.classify(parts, boxes, mask)[0], truth[:, None]
        lead = logits.gather(1, truth)[:, 0] - logits.scatter(1, truth, -torch.inf).amax(dim=1)
        mixed = actors[torch.randint(len(actors), mask.shape, generator=random)]
        old, new = (one.classify(mixed, boxes, mask)[0] for one in (earlier, head))
        loss = (MARGIN - lead).relu().mean() + cross_entropy(new, old.detach().softmax(dim=-1))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
