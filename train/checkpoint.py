"""A model in PyTorch, and the one safetensors file that stores it."""

from dataclasses import dataclass
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from pydantic import ValidationError

from ..models.branch import Branch, build_branch
from ..runtime.base.errors import GroupactError
from ..runtime.base.files import whole_file
from ..runtime.bundle.manifest import check_format
from ..runtime.bundle.settings import (
    BranchName,
    DetectorSettings,
    ModelSpec,
    SegmenterSettings,
    explain,
)
from .data.volleyball import ACTIONS, ACTIVITIES
from .recipe import Recipe

FORMAT = 3
CHECKPOINT = "checkpoint.safetensors"


@dataclass(frozen=True)
class Model:
    spec: ModelSpec
    branches: dict[BranchName, Branch]

    @classmethod
    def random(cls, spec: ModelSpec, seed: int = 0) -> "Model":
        branches = {}
        for name in spec.branches:
            try:
                with torch.random.fork_rng(devices=[]):
                    torch.manual_seed(seed)
                    branches[name] = build_branch(**spec.branch_arguments(name)).eval()
            except ValueError as error:
                raise GroupactError(f"Recipe {spec.recipe}, [{name}]: {error}.") from error
        return cls(spec, branches)

    def with_detector(self, name: str) -> "Model":
        settings = (self.spec.detector or DetectorSettings()).model_copy(update={"model": name})
        detector = None if name.lower() == "none" else settings
        return Model(self.spec.model_copy(update={"detector": detector}), self.branches)

    def with_segmenter(self, **changes: str) -> "Model":
        if not self.spec.sees_masks:
            raise GroupactError(
                f"Recipe {self.spec.recipe} sees no masks, so it takes no segmenter."
            )
        settings = (self.spec.segmenter or SegmenterSettings()).model_copy(update=changes)
        segmenter = None if settings.model.lower() == "none" else settings
        return Model(self.spec.model_copy(update={"segmenter": segmenter}), self.branches)

    def modules(self) -> torch.nn.ModuleDict:
        return torch.nn.ModuleDict({str(name): branch for name, branch in self.branches.items()})


def untrained_model(recipe: Recipe) -> Model:
    """Random weights and Volleyball's labels: the size and speed of a trained model."""
    model = Model.random(recipe.spec(ACTIVITIES, ACTIONS, trained=False), recipe.seed)
    return model.with_segmenter(weights="random") if model.spec.segmenter else model


def save_checkpoint(model: Model, run: Path) -> None:
    tensors = {name: t.cpu().contiguous() for name, t in model.modules().state_dict().items()}
    metadata = {"format": str(FORMAT), "model": model.spec.model_dump_json()}
    with whole_file(run / CHECKPOINT) as draft:
        draft.write_bytes(safetensors.torch.save(tensors, metadata))


def load_checkpoint(run: Path) -> Model:
    """`run` is a folder that `groupact train` wrote, or the checkpoint in it."""
    path = run / CHECKPOINT if run.is_dir() else run
    if not path.is_file():
        raise GroupactError(f"{path}: no such checkpoint. Make one with `groupact train`.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        check_format(int(metadata["format"]), path, FORMAT)
        model = Model.random(ModelSpec.model_validate_json(metadata["model"]))
        model.modules().load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, KeyError, ValueError, RuntimeError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else str(error).split("\n")[0]
        raise GroupactError(
            f"{path}: is damaged or is not a groupact checkpoint ({cause}). Copy it again."
        ) from error
    return model
