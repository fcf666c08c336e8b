"""Training. Each branch is fitted on its own, as in the paper."""

import copy
import json
import logging
import math
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..runtime.base.cache import digest
from ..runtime.base.errors import GroupactError
from ..runtime.base.files import whole_file
from ..runtime.base.progress import track
from ..runtime.bundle.settings import BranchName
from .checkpoint import CHECKPOINT, Model, save_checkpoint
from .data.clips import Clip, Dataset
from .devices import best_device, rank
from .features import Features
from .fitting import Fitting, predict
from .fusion import learn_fusion
from .pretrained import load_pretrained
from .recipe import Recipe
from .resume import Progress
from .samples import Samples

log = logging.getLogger(__name__)


def start_model(data: Dataset, recipe: Recipe) -> Model:
    """Pretrained backbones under new heads."""
    if len(data.activities) < 2:
        raise GroupactError(f"{data.root}: has only one activity. Add clips of another.")
    model = Model.random(recipe.spec(data.activities, data.actions, trained=True), recipe.seed)
    for name, branch in model.branches.items():
        load_pretrained(branch.backbone, name, recipe.branch(name), branch.head)
    return model


def refuse_finished(run: Path) -> None:
    if (run / CHECKPOINT).exists():
        raise GroupactError(f"{run}: already holds a trained model. Choose another folder.")


def train(model: Model, data: Dataset, recipe: Recipe, run: Path) -> Model:
    """Fit `model` and write it into `run`, or finish what an earlier call began there.

    The model that is returned has the fusion that was learned.
    """
    from .plots import plot_curves

    refuse_finished(run)
    clips = data.split(*recipe.train_on)
    held_out = [] if "validation" in recipe.train_on else data.split("validation")
    run.mkdir(parents=True, exist_ok=True)
    log.info(
        "Training on %d clips and validating on %d, on %s.",
        len(clips),
        len(held_out),
        best_device(),
    )
    progress = fit(model, recipe, clips, held_out, run)
    if recipe.learn_fusion and (seen := [clip for clip in held_out if clip.key_frames]):
        spec = learn_fusion(model.spec, recipe, seen, logits_of(model, recipe, seen, run))
        model = Model(spec, model.branches)
    if rank() == 0:
        curves = {
            name: [epoch._asdict() for epoch in rows] for name, rows in progress.history.items()
        }
        with whole_file(run / "history.json") as draft:
            draft.write_text(
                json.dumps({"recipe": recipe.model_dump(), "epochs": curves}, indent=1)
            )
        plot_curves(progress.history, run / "curves.png")
        save_checkpoint(model, run)
        progress.discard()
        shutil.rmtree(_scratch(run), ignore_errors=True)
    return model


def samples_for(
    model: Model, name: BranchName, recipe: Recipe, clips: Sequence[Clip], run: Path | None = None
) -> Samples | Features:
    if recipe.branch(name).frozen:
        return Features(clips, model.spec, name, model.branches[name], recipe)
    return Samples(clips, model.spec, name, recipe.augment, _scratch(run) if run else None)


def logits_of(
    model: Model, recipe: Recipe, clips: Sequence[Clip], run: Path | None = None
) -> dict[BranchName, np.ndarray]:
    """Each branch's activity logits, with a row for each key frame."""
    logits = {}
    for name, branch in model.branches.items():
        samples = samples_for(model, name, recipe, clips, run)
        logits[name] = predict(branch, samples, recipe.branch(name).batch_size)[0].float().numpy()
        branch.cpu()
    return logits


def fit(
    model: Model,
    recipe: Recipe,
    clips: Sequence[Clip],
    held_out: Sequence[Clip],
    run: Path | None = None,
) -> Progress:
    """With validation clips, each branch keeps its best epoch on them; without, its last."""
    if not any(clip.key_frames for clip in clips):
        raise GroupactError("There is no training clip with people in it. See `groupact inspect`.")
    described = [
        (c.source.name, c.activity, c.split, [m.key for m in c.key_frames or ()])
        for c in (*clips, *held_out)
    ]
    progress = Progress(model, run, digest(recipe.model_dump_json(), json.dumps(described)))
    for name, branch in model.branches.items():
        plan, history = recipe.branch(name), progress.history[name]
        if len(history) == plan.epochs:
            continue
        training, validation = (
            samples_for(model, name, recipe, part, run) for part in (clips, held_out)
        )
        if isinstance(training, Features) and not branch.backbone.has_statistics:
            branch.backbone.set_statistics(*training.statistics())
        fitting = Fitting(branch, plan, recipe.seed, training, validation)
        if history:
            log.info("Resuming %s after epoch %d.", name, len(history))
            progress.restore(fitting)
        for epoch in track(range(len(history), plan.epochs), f"Training {name}"):
            history.append(result := fitting.run_epoch(epoch))
            if not math.isfinite(result.loss):
                raise GroupactError(
                    f"The {name} branch diverged in epoch {epoch + 1}. Lower its learning_rate."
                )
            report = f"{name} epoch {epoch + 1}/{plan.epochs}: loss {result.loss:.3f}"
            if result.validation_accuracy is not None:
                report += f", validation accuracy {result.validation_accuracy:.1%}"
                if result.validation_accuracy == max(
                    one.validation_accuracy or 0 for one in history
                ):
                    progress.best = copy.deepcopy(fitting.module.state_dict())
            if epoch + 1 == plan.epochs and progress.best:
                fitting.module.load_state_dict(progress.best)
                progress.best = {}
            progress.save(fitting)
            if run and rank() == 0:
                log.info(report)
        branch.cpu().eval()
    return progress


def _scratch(run: Path) -> Path:
    return run / "flow-cache"
