"""A backbone's stages and its head on a device, with a stream of their own so branches overlap."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...bundle.inputs import INPUTS
from ...bundle.manifest import Manifest
from ...bundle.settings import BranchName
from ...bundle.stages import input_names, output_names
from ...gpu.device import Buffer, Device, Stream
from ...gpu.head import FusedHead
from ...gpu.tracing import device_span
from ..protocol import Loader, Logits, Network
from ..streaming import Keys, StageChain


class DeviceBranch:
    """`slots` holds the fields of `Slots`. With `head_weights`, the fused kernel is the head."""

    def __init__(
        self,
        device: Device,
        load: Loader,
        manifest: Manifest,
        name: BranchName,
        slots: Mapping[str, Buffer],
        head_weights: Mapping[str, np.ndarray] | None,
    ) -> None:
        self._device, self._name, self.stream = device, name, device.new_stream()
        self._stages = manifest.stages_of(name)
        *networks, head = manifest.networks(name)
        self._loaded: list[tuple[dict[str, Buffer], Network]] = []
        shapes: list[tuple[int, ...]] = [manifest.model.input.shape(name)[1:]]
        for level, (stage, network) in enumerate(zip(self._stages, networks, strict=True)):
            kind = "float32" if level else INPUTS[name].dtype
            inputs = {
                key: device.constant(np.zeros((1, stage.span, *shape), kind), self.stream)
                for key, shape in zip(input_names(level, len(shapes)), shapes, strict=True)
            }
            self._loaded.append((inputs, load(network, inputs, self.stream)))
            shapes = [one.shape[1:] for one in self._maps_of(level)]
        self.stages = {one: loaded for one, (_, loaded) in zip(networks, self._loaded, strict=True)}
        self.maps = self._maps_of(-1) if networks else []
        self._head: Network
        if head_weights is None or not self.maps:
            maps = dict(zip(output_names(len(self.maps)), self.maps, strict=True))
            own = {key: slots[key] for key in INPUTS[name].head_inputs}
            self._head = load(head, maps | own, self.stream)
        else:
            boxes, mask, settings = slots["boxes"], slots["mask"], manifest.model.head_of(name)
            self._head = FusedHead(
                device, settings, head_weights, self.maps, boxes, mask, self.stream
            )
        self._results = {
            key: device.pinned(b.shape, b.dtype) for key, b in self._head.outputs.items()
        }

    def new_state(self) -> StageChain[Buffer]:
        def make_slot(level: int) -> list[Buffer]:
            return [self._device.empty(one.shape, one.dtype) for one in self._maps_of(level)]

        return StageChain(self._stages, self._run_stage, make_slot)

    def start(
        self, state: StageChain[Buffer], keys: Keys, frames: Sequence[Buffer], after: Stream
    ) -> None:
        self._device.wait_stream(self.stream, after)
        with device_span(f"{self._name}.backbone", self._device, self.stream):
            state.advance(keys, frames, [])  # the head reads the last stage's own outputs
        self._enqueue_head()

    def start_head(self, after: Stream) -> None:
        """On the maps that `start` left, for another subject's slots."""
        self._device.wait_stream(self.stream, after)
        self._enqueue_head()

    def _enqueue_head(self) -> None:
        with device_span(f"{self._name}.head", self._device, self.stream):
            self._head.enqueue()
        for key, result in self._results.items():
            self._device.download(result, self._head.outputs[key], self.stream)

    def finish(self) -> Logits:
        self._device.synchronize(self.stream)
        copies = {key: result[0].copy() for key, result in self._results.items()}
        return Logits(copies["activity"], copies.get("actions"))

    def _maps_of(self, level: int) -> list[Buffer]:
        outputs = self._loaded[level][1].outputs
        return [outputs[name] for name in output_names(len(outputs))]

    def _run_stage(
        self, level: int, inputs: Mapping[str, Sequence[Buffer]], slot: list[Buffer]
    ) -> None:
        buffers, network = self._loaded[level]
        for name, steps in inputs.items():
            for position, step in enumerate(steps):
                self._device.copy(buffers[name][0][position], step, self.stream)
        network.enqueue()
        for kept, output in zip(slot, self._maps_of(level), strict=False):
            self._device.copy(kept, output, self.stream)
