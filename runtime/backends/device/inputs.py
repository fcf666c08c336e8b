"""A branch's input, made on the device."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from ...base.ring import Ring
from ...bundle.inputs import INPUTS
from ...bundle.settings import BranchName, InputSettings
from ...flow import flow_planes
from ...frames.frame import Frame
from ...frames.resize import to_grey
from ...frames.windows import Window
from ...gpu.device import Buffer, Device, Stream, blocks
from ...gpu.flow import DeviceFlow
from ...gpu.pictures import Uploader
from ...gpu.tracing import device_span
from ..inputs import Pair, Size, Steps, assemble


class DeviceInputs:
    """The `StepMaker` of one source on a GPU. With no `flow`, fields are solved on the CPU."""

    def __init__(
        self,
        device: Device,
        stream: Stream,
        flow: DeviceFlow | None,
        settings: InputSettings,
        branches: Collection[BranchName],
        takes_yuv: bool,
    ) -> None:
        self._device, self._stream, self._flow = device, stream, flow
        self._settings, self._branches = settings, branches
        self._pictures: dict[Size, tuple[Uploader, Ring[Frame, Buffer]]] = {}
        for name in filter(settings.ticks, branches):
            shape, row = settings.shape(name), INPUTS[name]
            if row.step == "crop":
                self._crop = device.empty(shape[1:], row.dtype)
                continue
            if row.step == "field":
                self._fields: Ring[Pair, Buffer] = Ring(device.empty(shape, row.dtype))
            if (size := shape[2:]) not in self._pictures:
                self._pictures[size] = (
                    Uploader(device, *size, settings.window, stream, takes_yuv),
                    Ring(device.empty((settings.window, 3, *size), np.uint8)),
                )

    def steps(self, window: Window) -> Iterator[tuple[BranchName, Steps]]:
        """Each branch's input is enqueued by the time that it is yielded."""
        return assemble(window, self._settings, self._branches, self)

    def pictures(self, frames: Sequence[Frame], size: Size) -> list[Buffer]:
        if not frames:
            return []
        uploader, ring = self._pictures[size]
        with device_span("resize", self._device, self._stream):
            return ring.hold(frames, uploader.resize)

    def fields(self, pairs: Sequence[Pair], pictures: Mapping[Frame, Buffer]) -> list[Buffer]:
        def solve(pair: Pair, field: Buffer) -> None:
            self._solve(pictures[pair.previous], pictures[pair.current], pair.scale, field)

        with device_span("flow", self._device, self._stream):
            return self._fields.hold(pairs, solve)

    def crop(self, planes: np.ndarray) -> Buffer:
        self._device.write(self._crop, planes, self._stream)
        return self._crop

    def _solve(self, previous: Buffer, current: Buffer, scale: float, field: Buffer) -> None:
        device, stream = self._device, self._stream
        if self._flow:
            solved, count = self._flow.solve(previous, current), field.nbytes // 4
            grid = blocks((count,), (256,))
            device.launch("scale_field", grid, (256,), stream, solved, float(scale), field, count)
        else:
            first, second = (to_grey(device.read(one, stream)) for one in (previous, current))
            device.write(field, scale * flow_planes(first, second, self._settings.flow), stream)
