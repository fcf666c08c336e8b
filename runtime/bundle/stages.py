"""The stages that a backbone is cut into, and the names of their graphs and tensors."""

from collections.abc import Sequence

from pydantic import Field

from .settings import Settings


class Stage(Settings):
    """Takes `span` frames, or outputs of the stage before, that lie `spacing` frames apart."""

    span: int = Field(ge=1, le=129)
    spacing: int = Field(default=1, ge=1, le=128)
    batch: int = Field(default=1, ge=1, le=16)  # outputs of its batched graph, if it has one


def reach(stages: Sequence[Stage]) -> int:
    """How many frames one output of the last stage depends on."""
    return 1 + sum((stage.span - 1) * stage.spacing for stage in stages)


def stage_networks(branch: str, count: int) -> list[str]:
    return [f"{branch}.{'backbone' if n == count - 1 else f'stage{n}'}" for n in range(count)]


def batched_name(network: str) -> str:
    return f"{network}batch"


def step_names(count: int) -> list[str]:
    """A batched graph takes each step, and gives each, as a tensor of its own."""
    return [f"step{index}" for index in range(count)]


def input_names(level: int, count: int) -> list[str]:
    return [f"steps{index}" for index in range(count)] if level else ["frames"]


def output_names(count: int) -> list[str]:
    return [f"map{index}" for index in range(count)]
