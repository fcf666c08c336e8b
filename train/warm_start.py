"""Starting from an earlier run: its recipe, its weights, and the clips that it must not forget."""

import json
import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from pydantic import ValidationError

from ..runtime.base.errors import GroupactError
from ..runtime.bundle.settings import BackboneSettings, ModelSpec, explain
from ..runtime.people.subjects import takes_photos
from .checkpoint import Model
from .data.clips import Clip, Dataset, label_key
from .data.layouts import read_dataset
from .data.usable import usable
from .lineage import run_folder
from .pretrained import load_pretrained
from .recipe import Recipe

log = logging.getLogger(__name__)

NEW_SHARE = 0.2  # of an epoch at least, so that a handful of new clips is not drowned
MOST_REPEATS = 10
SCHEDULE = {"epochs": 15, "batch_size": 32, "learning_rate": 1e-3, "final_learning_rate": 1e-5}


def recipe_of(run: Path, spec: ModelSpec) -> Recipe:
    """The one in the run's history. A checkpoint on its own gets a plain schedule."""
    path = run_folder(run) / "history.json"
    if not path.exists():
        plans = {
            name: one.model_dump(exclude={"standardised"})
            | {"frozen": one.standardised, **SCHEDULE}
            for name, one in spec.branches.items()
        }
        shared = {"name": spec.recipe, "input": spec.input, "head": spec.head}
        return Recipe.model_validate(dict(shared, branches=list(plans), **plans))
    try:
        return Recipe.model_validate(json.loads(path.read_bytes())["recipe"])
    except (ValueError, KeyError, TypeError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise GroupactError(
            f"{path}: holds no recipe ({cause}). Name one with --recipe."
        ) from error


def keeps_classes(earlier: ModelSpec, data: Dataset) -> bool:
    """Clips of known activities correct a model, and so do those of one new activity.

    Any other data set brings its own classes.
    """
    known = {*map(label_key, earlier.activities)}
    return len(data.activities) == 1 or known >= {*map(label_key, data.activities)}


def with_classes_of(earlier: ModelSpec, data: Dataset) -> Dataset:
    def joined(old: Sequence[str], new: Sequence[str]) -> tuple[str, ...]:
        return (*old, *(one for one in new if label_key(one) not in map(label_key, old)))

    activities = joined(earlier.activities, data.activities)
    return replace(data, activities=activities, actions=joined(earlier.actions, data.actions))


def earlier_clips(places: Sequence[Path], data: Dataset, recipe: Recipe) -> list[Clip]:
    """From the data sets that can still be read. Where a clip is labelled again, the newer wins."""
    known = {*map(label_key, data.activities)}
    clips: dict[object, Clip] = {}
    for place in places:
        try:
            found = usable(read_dataset(place), frames=recipe.sees_pictures).clips
        except GroupactError as error:
            log.warning("The earlier run's clips cannot be used. %s", error)
            continue
        clips |= {_footage(one): one for one in found if label_key(one.activity) in known}
    again = {*map(_footage, data.clips)}
    return [clip for footage, clip in clips.items() if footage not in again]


def unshown_activities(data: Dataset, old: Sequence[Clip], recipe: Recipe) -> list[str]:
    """Those that training would see no clip of, and so would unlearn."""
    shown = {label_key(c.activity) for c in (*data.clips, *old) if c.split in recipe.train_on}
    return [name for name in data.activities if label_key(name) not in shown]


def rehearsed(data: Dataset, old: Sequence[Clip], recipe: Recipe) -> Dataset:
    """The new clips, some times over, among the old ones."""
    new, wanted = data.split(*recipe.train_on), sum(clip.split in recipe.train_on for clip in old)
    repeats = math.ceil(wanted * NEW_SHARE / (1 - NEW_SHARE) / max(len(new), 1))
    return replace(data, clips=(*old, *data.clips, *new * (min(repeats, MOST_REPEATS) - 1)))


def continued(earlier: Model, data: Dataset, recipe: Recipe | None) -> Model:
    """A model for `data`'s classes, with every tensor of `earlier` that still fits.

    With no recipe, its settings are the earlier model's too. A class keeps its row by name.
    """
    old = earlier.spec
    if recipe:
        spec = recipe.spec(data.activities, data.actions, trained=True)
    else:
        labels = {
            "activities": data.activities,
            "actions": () if takes_photos(old) else data.actions,
        }
        spec = old.model_copy(update=labels)
        if data.activities != old.activities:  # these were fitted to the old classes
            spec = spec.model_copy(update={"cascade": None, "temperature": 1.0, "notice": ""})
    model = Model.random(spec, recipe.seed if recipe else 0)
    shared = [
        name
        for name, one in spec.branches.items()
        if name in old.branches and _network(one) == _network(old.branches[name])
    ]
    if not shared:
        raise GroupactError(
            f"Recipe {spec.recipe} shares no backbone with the earlier run. Leave --recipe out."
        )
    for name, branch in model.branches.items():
        if name not in shared:
            assert recipe
            log.info("The earlier run has no such %s branch, so it starts afresh.", name)
            load_pretrained(branch.backbone, name, recipe.branch(name), branch.head)
            continue
        state, source = branch.state_dict(), earlier.branches[name].state_dict()
        for key in state.keys() & source.keys():
            _carry(state[key], source[key], *_labels(key, spec, old))
    return model


def _network(settings: BackboneSettings) -> dict[str, object]:
    return settings.model_dump(include=set(BackboneSettings.model_fields))


def _labels(key: str, new: ModelSpec, old: ModelSpec) -> tuple[Sequence[str], Sequence[str]]:
    """What a classifier's rows stand for, now and before."""
    if key.startswith("head.activity."):
        return new.activities, old.activities
    return (new.actions, old.actions) if key.startswith("head.action.") else ((), ())


def _carry(
    target: torch.Tensor, source: torch.Tensor, new: Sequence[str], old: Sequence[str]
) -> None:
    if not new and target.shape == source.shape:
        target.copy_(source)
    rows = {label_key(label): row for row, label in enumerate(old)}
    for row, label in enumerate(new if target.shape[1:] == source.shape[1:] else ()):
        if label_key(label) in rows:
            target[row] = source[rows[label_key(label)]]


def _footage(clip: Clip) -> tuple[object, ...]:
    boxes = tuple((one.key, one.people.boxes.tobytes()) for one in clip.key_frames or ())
    return clip.source.resolve(), clip.span, clip.group, boxes
