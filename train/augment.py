"""Other views of a window. Boxes, flow and sided labels change with the picture."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .recipe import AugmentSettings


class View(NamedTuple):
    mirror: bool = False
    zoom: float = 1.0
    anchor: tuple[float, float] = (0.5, 0.5)  # where the zoom leaves the group, from 0 to 1
    gain: float = 1.0  # on pixels
    speed: float = 1.0  # on flow
    pan: tuple[float, float] = (0.0, 0.0)  # added to flow, in pixels

    @classmethod
    def random(cls, settings: AugmentSettings, mirror: bool, random: np.random.Generator) -> "View":
        def factor(most: float) -> float:
            return float(most ** random.uniform(-1, 1))

        anchor, pan = random.uniform(size=2), random.normal(0, settings.pan, 2)
        zoom, gain, speed = map(factor, (settings.zoom, settings.brightness, settings.speed))
        return cls(mirror, zoom, (anchor[0], anchor[1]), gain, speed, (pan[0], pan[1]))


def apply_view(
    view: View, frames: Tensor, boxes: Tensor, mask: Tensor, people: int | None = None
) -> tuple[Tensor, Tensor]:
    """`frames` is `[T, C, H, W]`, uint8 pixels or float flow; `boxes` is `[slots, 4]`, 0 to 1.

    The slots after the first `people` hold the scene, which a zoom may cut.
    """
    is_flow = frames.is_floating_point()
    if view.zoom != 1:
        zoom, shift = _placement(view, boxes[mask > 0][:people])
        frames, boxes = _zoomed(frames, zoom, shift), (boxes * zoom + shift.repeat(2)).clamp(0, 1)
    if is_flow and (view.speed != 1 or any(view.pan)):
        frames = frames * view.speed + torch.tensor(view.pan).float()[:, None, None]
    if not is_flow and view.gain != 1:
        colours = (frames[:, :3] * view.gain).round().clamp(0, 255).byte()
        frames = torch.cat([colours, frames[:, 3:]], dim=1)  # a mask is no colour
    if view.mirror:
        frames = frames.flip(-1)
        if is_flow:
            frames[:, 0] *= -1
        boxes = _mirrored(boxes)
    return frames, boxes * mask[:, None]


def view_of_tracks(
    view: View, motion: Tensor, boxes: Tensor, mask: Tensor, noise: Tensor
) -> tuple[Tensor, Tensor]:
    """The same with no picture. `noise` moves each edge, in units of its box's size."""
    zoom, shift = _placement(view, boxes[mask > 0])
    boxes = boxes + noise * (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)
    boxes, motion = boxes * zoom + shift.repeat(2), motion * (zoom * view.speed)
    if view.mirror:
        boxes, motion = _mirrored(boxes), motion * torch.tensor([-1, 1])
    return motion, boxes * mask[:, None]


def _mirrored(boxes: Tensor) -> Tensor:
    return torch.stack([1 - boxes[:, 2], boxes[:, 1], 1 - boxes[:, 0], boxes[:, 3]], dim=-1)


def _placement(view: View, people: Tensor) -> tuple[float, Tensor]:
    """A zoom and a shift that keep everyone in the picture, as any of them may carry the label."""
    people = people if len(people) else torch.tensor([[0.4, 0.4, 0.6, 0.6]])
    low, high = people[:, :2].amin(dim=0), people[:, 2:].amax(dim=0)
    zoom = min(view.zoom, 1 / float((high - low).max()))
    least = torch.maximum(-zoom * low, torch.tensor(min(1 - zoom, 0.0)))
    most = torch.minimum(1 - zoom * high, torch.tensor(max(1 - zoom, 0.0)))
    return zoom, least + torch.tensor(view.anchor).float() * (most - least)


def _zoomed(frames: Tensor, zoom: float, shift: Tensor) -> Tensor:
    offset = (1 - zoom - 2 * shift) / zoom  # the same map, backwards and on axes from -1 to 1
    matrix = torch.cat([torch.eye(2) / zoom, offset[:, None]], dim=1)
    stacked = frames.flatten(0, 1)[None].float()
    grid = functional.affine_grid(matrix[None], list(stacked.shape), align_corners=False)
    moved = functional.grid_sample(stacked, grid, padding_mode="border", align_corners=False)
    moved = moved.reshape(frames.shape)
    return moved * zoom if frames.is_floating_point() else moved.round().byte()
