"""A real, tiny detector and segmenter for the drawn scenes, as a user's own ONNX files."""

import torch
from torch.nn import functional

from groupact.export.graphs import to_graph

HEIGHT, WIDTH = 180, 320


class HeadFinder(torch.nn.Module):
    """A figure hangs below a round patch of skin colour."""

    def forward(self, picture):
        skin = torch.tensor([232.0, 194, 160]).reshape(3, 1, 1) / 60
        likeness = (-(picture.float() / 60 - skin).square().sum(1, keepdim=True)).exp()
        heat = functional.avg_pool2d(functional.avg_pool2d(likeness, 3, 1, 1), 3, 1, 1)
        peaks = heat * (heat >= functional.max_pool2d(heat, 7, 1, 3))
        scores, places = peaks.flatten(1).topk(16)
        rows, columns = torch.meshgrid(torch.arange(HEIGHT), torch.arange(WIDTH), indexing="ij")
        x, y = ((axis.flatten() + 0.5)[places] for axis in (columns, rows))
        corners = torch.stack([x - 7.5, y - 3.5, x + 7.5, y + 29.5], dim=-1)
        return corners / torch.tensor([WIDTH, HEIGHT] * 2), scores


class ShirtFinder(torch.nn.Module):
    """The ground is dark, and figures are not."""

    def forward(self, picture):
        return (picture.float().amax(dim=1) / 20 - 7).sigmoid()


def write_detector(path):
    return _write(path, HeadFinder(), (HEIGHT, WIDTH), ["boxes", "scores"])


def write_segmenter(path):
    return _write(path, ShirtFinder(), (48, 64), ["mask"])


def _write(path, module, size, outputs):
    picture = torch.zeros(1, 3, *size, dtype=torch.uint8)
    path.write_bytes(to_graph(module, (picture,), ["picture"], outputs).SerializeToString())
    return path
