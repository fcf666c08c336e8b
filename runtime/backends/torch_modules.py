"""A bundle's networks rebuilt in PyTorch from its weights, with the rewrites of the export."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from ...models.branch import build_branch
from ...models.inference import inference_backbone, inference_head
from ..bundle import Bundle
from ..errors import GroupactError
from ..manifest import REMEDY
from ..settings import BranchName, Precision

Module = Callable[[Mapping[str, Tensor]], dict[str, Tensor]]


def load_modules(
    bundle: Bundle, name: BranchName, precision: Precision, device: str
) -> dict[str, Module]:
    """The branch's "backbone" and "head", with the inputs and outputs of their ONNX graphs."""
    if precision == "int8":
        raise GroupactError("The torch backend has no INT8. Use fp16, or another backend.")
    try:
        branch = build_branch(**bundle.spec.branch_arguments(name))
        branch.head = inference_head(branch.head)
        branch.load_state_dict({k: torch.tensor(v) for k, v in bundle.weights(f"{name}.").items()})
    except (ValueError, RuntimeError) as error:
        raise GroupactError(
            f"{bundle.folder}: its manifest does not fit its weights. {REMEDY}"
        ) from error
    branch.eval().requires_grad_(False).to(device)
    kind = torch.float32 if name == "flow" else torch.uint8
    example = torch.zeros((1, *bundle.spec.input.shape(name)), dtype=kind, device=device)
    traced = inference_backbone(branch.backbone, example)
    is_half = precision == "fp16"
    for weight in traced.parameters():
        layout = torch.channels_last if weight.ndim == 4 else torch.preserve_format
        weight.data = weight.data.to(
            torch.float16 if is_half else weight.dtype, memory_format=layout
        )

    @torch.no_grad()
    def backbone(inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        with (
            torch.autocast(device, torch.float16, enabled=is_half, cache_enabled=False),
            torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False),
        ):
            maps: Sequence[Tensor] = traced(inputs["frames"])
        return {f"map{index}": one for index, one in enumerate(maps)}

    @torch.no_grad()
    def head(inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        maps = [inputs[f"map{index}"].float() for index in range(len(inputs) - 2)]
        logits = branch.head(maps, inputs["boxes"], inputs["mask"])
        return dict(zip(("activity", "actions"), logits, strict=False))

    return {"backbone": backbone, "head": head}
