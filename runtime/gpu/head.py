"""The launch plan of the fused head: a backbone's maps to logits, as one CUDA graph."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ..bundle.settings import HeadSettings
from .device import Argument, Buffer, Device, Stream, blocks
from .plan import LaunchPlan

THREADS = (256,)
DEPTH_STEP = 32
WIDE, DEEP = ("multiply_wide", (32, 64), (128,)), ("multiply_deep", (8, 16), (512,))


class FusedHead:
    """`weights` is the folded head's state. The outputs are those of the head's ONNX graph."""

    def __init__(
        self,
        device: Device,
        settings: HeadSettings,
        weights: Mapping[str, np.ndarray],
        maps: Sequence[Buffer],
        boxes: Buffer,
        mask: Buffer,
        stream: Stream,
    ) -> None:
        self._device, self._stream = device, stream
        self._plan = LaunchPlan(device, stream)
        self._boxes, self._mask = boxes, mask
        self._actors, self._parts = mask.shape[-1], settings.parts**2
        self._used = sum(one.shape[1] for one in maps)
        self._channels = DEPTH_STEP * math.ceil(self._used / DEPTH_STEP)

        features = self._pool(maps, settings.parts)
        if settings.intra:
            features = self._mix_parts(features, weights["graphs.intra"])
        if settings.visual or settings.location:
            features = self._mix_actors(features, weights["graphs.inter"], settings)
        embed = self._padded(weights["embed.weight"].reshape(settings.features, self._parts, -1))
        embedded = self._multiply(
            DEEP,
            features.view((self._actors, self._parts * self._channels)),
            self._halves(embed.reshape(settings.features, -1)),
            bias=self._floats(weights["embed.bias"]),
        )
        self.outputs = self._classify(embedded, weights, teams=2 if settings.sides else 1)
        self.enqueue = device.capture(self._plan.enqueue, stream)

    def _pool(self, maps: Sequence[Buffer], side: int) -> Buffer:
        features = self._halves(np.zeros((self._actors * self._parts, self._channels)))
        first = 0
        for one in maps:
            grid = blocks((self._parts * one.shape[1], self._actors), THREADS)
            self._plan.add(
                "pool_parts",
                grid,
                THREADS,
                one,
                *one.shape[1:],
                *maps[0].shape[2:],
                self._boxes,
                side,
                features.view((1,), first),
                self._channels,
            )
            first += one.shape[1]
        return features

    def _mix_parts(self, features: Buffer, intra: np.ndarray) -> Buffer:
        messages, attention = intra[:, :-2], intra[:, -2:]
        matrix = self._padded(np.vstack([self._padded(messages).T, attention.T]))
        projected = self._multiply(WIDE, features, self._halves(matrix))
        mixed = self._device.empty(features.shape, np.float16)
        self._plan.add(
            "mix_parts",
            (self._parts, self._actors),
            THREADS,
            projected,
            features,
            mixed,
            self._channels,
        )
        return mixed

    def _mix_actors(self, features: Buffer, inter: np.ndarray, settings: HeadSettings) -> Buffer:
        columns = self._padded(inter.reshape(self._used, -1, self._used)).reshape(self._used, -1)
        projected = self._multiply(WIDE, features, self._halves(self._padded(columns.T)))
        stride = projected.shape[1]
        visual = location = pairs = None
        if settings.visual:  # the queries are the first columns, and the product reads no further
            visual, pairs = (
                projected.view((1,), self._channels),
                self._multiply(DEEP, projected, features),
            )
        if settings.location:
            location = projected.view((1,), stride - self._channels)
        mixed = self._device.empty(features.shape, np.float16)
        self._plan.add(
            "mix_actors",
            (self._parts, self._actors),
            THREADS,
            visual,
            location,
            stride,
            pairs,
            self._boxes,
            self._mask,
            features,
            mixed,
            self._channels,
        )
        return mixed

    def _classify(
        self, embedded: Buffer, weights: Mapping[str, np.ndarray], teams: int
    ) -> dict[str, Buffer]:
        activities, actions = len(weights["activity.bias"]), len(weights.get("action.bias", ()))
        outputs = {"activity": self._device.empty((1, activities), np.float32)}
        if actions:
            outputs["actions"] = self._device.empty((1, self._actors, actions), np.float32)

        def layer(name: str, size: int) -> list[Argument]:
            pair = (f"{name}.weight", f"{name}.bias")
            return [*(self._floats(weights[key]) if size else None for key in pair), size]

        self._plan.add(
            "classify",
            (activities + self._actors * actions,),
            THREADS,
            embedded,
            *embedded.shape,
            self._boxes,
            self._mask,
            teams,
            *layer("activity", activities),
            *layer("action", actions),
            outputs["activity"],
            outputs.get("actions"),
        )
        return outputs

    def _multiply(
        self,
        form: tuple[str, Sequence[int], Sequence[int]],
        a: Buffer,
        b: Buffer,
        bias: Buffer | None = None,
    ) -> Buffer:
        kernel, tile, block = form
        out = self._device.empty((a.shape[0], b.shape[0]), np.float16)
        self._plan.add(
            kernel,
            blocks(out.shape[::-1], tile),
            block,
            a,
            a.shape[1],
            b,
            bias,
            out,
            *out.shape,
            b.shape[1],
        )
        return out

    def _padded(self, values: np.ndarray) -> np.ndarray:
        """With the last axis, which is over channels, as long as the features' is."""
        return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, self._channels - self._used)])

    def _halves(self, values: np.ndarray) -> Buffer:
        return self._device.constant(values.astype(np.float16), self._stream)

    def _floats(self, values: np.ndarray) -> Buffer:
        return self._device.constant(values.astype(np.float32), self._stream)
