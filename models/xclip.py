"""X-CLIP's vision tower (Ni et al., 2022): a ViT whose frames pass messages to each other.

Layers have the names that they have in `microsoft/xclip-base-patch32`, whose weights load as they
are.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .backbone import Backbone, load_subset

FRAMES, SIZE, PATCH = 8, 224, 32
CELLS = SIZE // PATCH
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Shape(NamedTuple):
    layers: int
    width: int
    embedding: int
    head_width: int


SHAPES = {"xclip-base-patch32": Shape(12, 768, 512, 64), "test_xclip": Shape(1, 8, 8, 4)}


class XClip(Backbone):
    """Gives the 7×7 patch tokens, averaged over the frames, and the video embedding as 1×1."""

    def __init__(self, name: str) -> None:
        if name not in SHAPES:
            raise ValueError(f"a video branch's backbone is {next(iter(SHAPES))}, not {name}")
        super().__init__(None, [255 * v for v in MEAN], [255 * v for v in STD])
        self.network = _Tower(SHAPES[name])
        self.channels = 2 * SHAPES[name].embedding

    def extract(self, frames: Tensor) -> list[Tensor]:
        return self.network(self.normalise(frames))

    def load_pretrained(self, weights: dict[str, Tensor]) -> None:
        names = {name: name for name in weights}
        for level in ("vision_model.", "embeddings.", "encoder.", "mlp."):
            names = {name: short.replace(level, "") for name, short in names.items()}
        ours = self.network.state_dict()
        load_subset(self.network, {new: weights[old] for old, new in names.items() if new in ours})


class _Tower(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.width
        self.patch_embedding = nn.Conv2d(3, width, PATCH, PATCH, bias=False)
        self.class_embedding = _random(width)
        self.position_embedding = nn.Embedding(1 + CELLS**2, width)
        self.pre_layernorm, self.post_layernorm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.layers = nn.Sequential(
            *(_MessageLayer(width, shape.head_width) for _ in range(shape.layers))
        )
        self.visual_projection = nn.Linear(width, shape.embedding, bias=False)
        self.mit = _Integration(shape.embedding, shape.head_width)
        self.prompts_visual_layernorm = nn.LayerNorm(width)
        self.prompts_visual_projection = _random(width, shape.embedding)

    def forward(self, frames: Tensor) -> list[Tensor]:
        patches = self.patch_embedding(frames.flatten(0, 1)).flatten(2).mT  # [B·T, 49, width]
        tokens = torch.cat([self.class_embedding.expand(len(patches), 1, -1), patches], dim=1)
        tokens = self.layers(self.pre_layernorm(tokens + self.position_embedding.weight))
        each = self.visual_projection(self.post_layernorm(tokens[:, 0]))
        embedding = self.mit(each.unflatten(0, (-1, FRAMES)))
        cells = self.prompts_visual_layernorm(tokens[:, 1:]).unflatten(0, (-1, FRAMES)).mean(dim=1)
        cells = (cells @ self.prompts_visual_projection).mT.unflatten(2, (CELLS, CELLS))
        return [cells, embedding[..., None, None]]


class _Attention(nn.Module):
    def __init__(self, width: int, head_width: int) -> None:
        super().__init__()
        self._head_width = head_width
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            nn.Linear(width, width) for _ in range(4)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        queries, keys, values = (
            layer(tokens).unflatten(2, (-1, self._head_width)).transpose(1, 2)
            for layer in (self.q_proj, self.k_proj, self.v_proj)
        )
        weights = ((queries * self._head_width**-0.5) @ keys.mT).softmax(dim=-1)
        return self.out_proj((weights @ values).transpose(1, 2).flatten(2))


class _Layer(nn.Module):
    def __init__(self, width: int, head_width: int) -> None:
        super().__init__()
        self.layer_norm1, self.layer_norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.self_attn = _Attention(width, head_width)
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self._feed_forward(tokens + self.self_attn(self.layer_norm1(tokens)))

    def _feed_forward(self, tokens: Tensor) -> Tensor:
        hidden = self.fc1(self.layer_norm2(tokens))
        return tokens + self.fc2(hidden * (1.702 * hidden).sigmoid())  # CLIP's "quick" GELU


class _MessageLayer(_Layer):
    """Each frame also attends to one token, in which the frames' class tokens have met."""

    def __init__(self, width: int, head_width: int) -> None:
        super().__init__(width, head_width)
        self.message_fc, self.message_ln = nn.Linear(width, width), nn.LayerNorm(width)
        self.message_attn = _Attention(width, head_width)

    def forward(self, tokens: Tensor) -> Tensor:
        messages = self.message_fc(tokens[:, 0]).unflatten(0, (-1, FRAMES))
        messages = messages + self.message_attn(self.message_ln(messages))
        joined = torch.cat([tokens, messages.flatten(0, 1)[:, None]], dim=1)
        return self._feed_forward(tokens + self.self_attn(self.layer_norm1(joined))[:, :-1])


class _Integration(nn.Module):
    """From an embedding of each frame, `[B, T, C]`, to one of the video."""

    def __init__(self, width: int, head_width: int) -> None:
        super().__init__()
        self.position_embedding = _random(1, FRAMES, width)
        self.layers = nn.Sequential(_Layer(width, head_width))

    def forward(self, frames: Tensor) -> Tensor:
        return (self.layers(frames + self.position_embedding) + frames).mean(dim=1)


def _random(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape) * shape[-1] ** -0.5)
