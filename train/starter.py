"""The starter model. Only what was trained is stored; its frozen backbones come from the hub."""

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
    trained = {name: stored[name] for name in trained_weights(model)}
    model.modules().load_state_dict(trained, strict=False)
    return model


def trained_weights(model: Model) -> dict[str, Tensor]:
    state = model.modules().state_dict()
    return {name: t for name, t in state.items() if ".head." in name or name.endswith(".standard")}
