"""A bundle's networks rebuilt in PyTorch from its weights, with the rewrites of the export."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from ...models.branch import Branch, build_branch
from ...models.inference import inference_head, inference_stages
from ..base.errors import GroupactError
from ..bundle.inputs import INPUTS
from ..bundle.manifest import REMEDY
from ..bundle.reader import Bundle
from ..bundle.settings import BranchName, Precision
from ..bundle.stages import output_names

Module = Callable[[Mapping[str, Tensor]], dict[str, Tensor]]


def load_modules(bundle: Bundle, precision: Precision, device: str) -> dict[str, Module]:
    """The branches' networks, with the inputs and outputs of their ONNX graphs."""
    if precision == "int8":
        raise GroupactError("The torch backend has no INT8. Use fp16, or another backend.")
    modules: dict[str, Module] = {}
    for name, weights in bundle.weights().items():
        kind = torch.float32 if name == "flow" else torch.uint8
        example = torch.zeros((1, *bundle.spec.input.shape(name)), dtype=kind, device=device)
        *networks, head = bundle.manifest.networks(name)
        branch = _rebuilt(bundle, name, weights).to(device)
        stages = inference_stages(branch.backbone, example, streaming=len(networks) > 1)
        geometry = [(one.span, one.spacing) for one in bundle.manifest.stages_of(name)]
        bundle.check_fit(f"{name}.backbone", [(one.span, one.spacing) for one in stages], geometry)
        for network, stage in zip(networks, stages, strict=True):
            modules[network] = _stage(stage.module, precision == "fp16", device)
        modules[head] = partial(_head, branch.head, INPUTS[name].head_inputs)
    return modules


def _rebuilt(bundle: Bundle, name: BranchName, weights: Mapping[str, object]) -> Branch:
    try:
        branch = build_branch(**bundle.spec.branch_arguments(name))
        branch.head = inference_head(branch.head)
        branch.load_state_dict({key: torch.tensor(values) for key, values in weights.items()})
    except (ValueError, RuntimeError) as error:
        raise GroupactError(
            f"{bundle.folder}: its manifest does not fit its weights. {REMEDY}"
        ) from error
    return branch.eval().requires_grad_(False)


def _stage(traced: nn.Module, is_half: bool, device: str) -> Module:
    for weight in traced.parameters():
        layout = torch.channels_last if weight.ndim == 4 else torch.preserve_format
        weight.data = weight.data.to(
            torch.float16 if is_half else weight.dtype, memory_format=layout
        )

    @torch.no_grad()
    def run(inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        with (
            torch.autocast(device, torch.float16, enabled=is_half, cache_enabled=False),
            torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False),
        ):
            maps = traced(*inputs.values())
        return dict(zip(output_names(len(maps)), maps, strict=True))

    return run


@torch.no_grad()
def _head(
    head: nn.Module, fields: Sequence[str], inputs: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    maps = [inputs[name].float() for name in output_names(len(inputs) - len(fields))]
    logits = head(maps, *(inputs[name] for name in fields))
    return dict(zip(("activity", "actions"), logits, strict=False))
