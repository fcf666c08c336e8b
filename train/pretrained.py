"""The weights that a backbone starts from."""

import pickle
from pathlib import Path

import safetensors.torch
import timm
import torch
from huggingface_hub import hf_hub_download

from ..models.backbone import Backbone
from ..models.head import Head
from ..models.timm_backbone import TimmBackbone
from ..runtime.base.errors import GroupactError
from ..runtime.bundle.settings import BranchName
from .recipe import BranchRecipe


def load_pretrained(
    backbone: Backbone, name: BranchName, recipe: BranchRecipe, head: Head | None = None
) -> None:
    if recipe.weights == "random" or name == "tracks":
        return
    remedy = f'Under [{name}] in your recipe, set weights to a file, or to "random" to go without.'
    try:
        if recipe.weights == "hub":
            weights = _from_hub(recipe.backbone)
        else:
            weights = read_weights(Path(recipe.weights))
        backbone.load_pretrained(weights)
        if head:
            backbone.load_pretrained_head(weights, head.embed)
        if isinstance(backbone, TimmBackbone) and name != "static":
            backbone.watch_change(*recipe.inflation)
    except (OSError, ValueError, RuntimeError) as error:
        cause = str(error).split("\n")[0]
        raise GroupactError(
            f"{recipe.weights}: gives no weights for {recipe.backbone} ({cause}). {remedy}"
        ) from error


def _from_hub(backbone: str) -> dict[str, torch.Tensor]:
    if backbone.startswith("i3d"):
        raise ValueError("Kinetics weights come as rgb_imagenet.pt and flow_imagenet.pt")
    if backbone.startswith("xclip"):
        return read_weights(Path(hf_hub_download(f"microsoft/{backbone}", "model.safetensors")))
    return dict(timm.create_model(backbone, pretrained=True).state_dict())


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    if not path.is_file():
        raise ValueError("no such file")
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        weights = torch.load(path, map_location="cpu", weights_only=True)
    except (
        pickle.UnpicklingError,
        EOFError,
        KeyError,
        IndexError,
        safetensors.SafetensorError,
    ) as error:
        raise ValueError("it is not a plain PyTorch state dict") from error
    if not isinstance(weights, dict):
        raise ValueError("it is not a state dict")
    return weights
