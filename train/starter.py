"""The starter model. Only what was trained is stored; its frozen backbone comes from the hub."""

from dataclasses import replace
from pathlib import Path

import safetensors.torch
from torch import Tensor

from ..runtime.base.cache import cache_folder, digest
from ..runtime.base.files import scratch_beside
from . import streets
from .checkpoint import Model
from .data.clips import Clip, Dataset
from .loop import fit, start_model
from .pretrained import load_pretrained
from .recipe import BUILT_IN, load_recipe

ACTIVITIES = ("calm", "fight")
STREETS = 64
WEIGHTS = BUILT_IN / "starter.safetensors"


def starter_model() -> Model:
    recipe = load_recipe("starter")
    model = Model.random(recipe.spec(ACTIVITIES, (), trained=True))
    for name, branch in model.branches.items():
        load_pretrained(branch.backbone, name, recipe.branch(name))
    stored = safetensors.torch.load_file(WEIGHTS)
    model.modules().load_state_dict(
        model.modules().state_dict() | {name: stored[name] for name in _trained(model)}
    )
    return model


def with_streets(data: Dataset) -> Dataset:
    """The starter's training set: real clips of calm and fights, and drawn streets as more calm."""
    folder = cache_folder("streets") / digest(Path(streets.__file__).read_bytes(), str(STREETS))
    if not folder.exists():
        with scratch_beside(folder) as draft:
            streets.write_streets(draft, STREETS, seed=0)
            draft.rename(folder)
    drawn = [
        Clip(video, "calm", "train", video.stem, str(video), boxes=video.with_suffix(".txt"))
        for video in sorted(folder.glob("*.mp4"))
    ]
    return replace(data, clips=(*data.clips, *drawn))


def retrain_starter(data: Dataset) -> None:
    """Fit the starter to all of `data`, whose key frames are chosen, and replace its weights."""
    recipe = load_recipe("starter")
    fit(model := start_model(data, recipe), recipe, data.clips, [])
    WEIGHTS.write_bytes(safetensors.torch.save(_trained(model)))


def _trained(model: Model) -> dict[str, Tensor]:
    state = model.modules().state_dict()
    return {name: t for name, t in state.items() if ".head." in name or name.endswith(".standard")}
