"""Kernel launches that are worked out once and enqueued many times."""

from collections.abc import Sequence

from .device import Argument, Device, Stream


class LaunchPlan:
    """Keeps alive the buffers that its launches use."""

    def __init__(self, device: Device, stream: Stream) -> None:
        self._device, self._stream = device, stream
        self._launches: list[tuple[str, Sequence[int], Sequence[int], tuple[Argument, ...]]] = []

    def add(
        self, kernel: str, grid: Sequence[int], block: Sequence[int], *arguments: Argument
    ) -> None:
        self._launches.append((kernel, grid, block, arguments))

    def enqueue(self) -> None:
        for kernel, grid, block, arguments in self._launches:
            self._device.launch(kernel, grid, block, self._stream, *arguments)
