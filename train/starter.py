"""The starter model. Only what was trained is stored; its frozen backbone comes from the hub."""

import safetensors.torch
from torch import Tensor

from .checkpoint import Model
from .pretrained import load_pretrained
from .recipe import BUILT_IN, load_recipe

ACTIVITIES = ("calm", "fight")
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


def store_starter(model: Model) -> None:
    """`model` was trained by the recipe named starter."""
    WEIGHTS.write_bytes(safetensors.torch.save(_trained(model)))


def _trained(model: Model) -> dict[str, Tensor]:
    state = model.modules().state_dict()
    return {name: t for name, t in state.items() if ".head." in name or name.endswith(".standard")}
