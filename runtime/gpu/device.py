"""What the GPU stages need of a device."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

Stream = Any  # a CUDA stream; its `handle` is the address that other libraries take


@dataclass(frozen=True, eq=False)
class Buffer:
    """A contiguous array in device memory."""

    pointer: int
    shape: tuple[int, ...]
    dtype: np.dtype
    owner: object  # keeps the allocation alive

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __getitem__(self, index: int) -> "Buffer":
        if not 0 <= index < self.shape[0]:
            raise IndexError(index)
        return self.view(self.shape[1:], index * math.prod(self.shape[1:]))

    def __iter__(self) -> Iterator["Buffer"]:
        return (self[index] for index in range(self.shape[0]))

    def view(self, shape: Sequence[int], offset: int = 0) -> "Buffer":
        """Another shape over the same memory, from `offset` elements in."""
        assert offset + math.prod(shape) <= math.prod(self.shape)
        return Buffer(
            self.pointer + offset * self.dtype.itemsize, tuple(shape), self.dtype, self.owner
        )

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        data = (self.pointer, False)
        return {"shape": self.shape, "typestr": self.dtype.str, "data": data, "version": 2}


Argument = Buffer | int | float | None


def blocks(work: Sequence[int], block: Sequence[int]) -> tuple[int, ...]:
    """The grid that covers `work`, x first. Axes beyond the block's get a block for each item."""
    sizes = (*block, 1, 1)
    return tuple(math.ceil(items / size) for items, size in zip(work, sizes, strict=False))


def pack(arguments: Sequence[Argument]) -> tuple[str, list[int | float]]:
    """A kernel's arguments as `struct` codes and values. None is a null pointer."""
    codes = "".join(
        "f" if isinstance(a, float) else "i" if isinstance(a, int) else "P" for a in arguments
    )
    return codes, [a.pointer if isinstance(a, Buffer) else 0 if a is None else a for a in arguments]


class Device(ABC):
    """Everything that takes a stream is asynchronous. Call it all inside `active()`."""

    name: str
    architecture: int
    kind: str  # what ONNX Runtime calls this memory
    uses_graphs = True

    def without_graphs(self) -> "Device":
        """The same device, on which work is enqueued afresh each time instead of captured."""
        plain = copy.copy(self)
        plain.uses_graphs = False
        return plain

    @abstractmethod
    def active(self) -> AbstractContextManager[object]:
        """Make the device current for the calling thread."""

    @abstractmethod
    def empty(self, shape: Sequence[int], dtype: DTypeLike) -> Buffer: ...

    @abstractmethod
    def pinned(self, shape: Sequence[int], dtype: DTypeLike) -> np.ndarray: ...

    @abstractmethod
    def new_stream(self) -> Stream: ...

    @abstractmethod
    def upload(self, target: Buffer, source: np.ndarray, stream: Stream) -> None: ...

    @abstractmethod
    def download(self, target: np.ndarray, source: Buffer, stream: Stream) -> None: ...

    @abstractmethod
    def copy(self, target: Buffer, source: Buffer, stream: Stream) -> None: ...

    @abstractmethod
    def launch(
        self,
        kernel: str,
        grid: Sequence[int],
        block: Sequence[int],
        stream: Stream,
        *arguments: Argument,
    ) -> None: ...

    @abstractmethod
    def wait_stream(self, stream: Stream, other: Stream) -> None:
        """Make `stream` wait for what is in `other` now. The host does not wait."""

    @abstractmethod
    def synchronize(self, stream: Stream) -> None:
        """Wait for the stream on the host."""

    @abstractmethod
    def record_event(self, stream: Stream) -> Any:
        """An event that takes the time when the stream reaches it."""

    @abstractmethod
    def elapsed(self, first: Any, last: Any) -> float:
        """The seconds from one event to another. The stream must have passed both."""

    @abstractmethod
    def capture(self, enqueue: Callable[[], None], stream: Stream) -> Callable[[], None]:
        """Capture what `enqueue` puts in `stream`, and return a function that replays it at once.

        The work runs once before it is captured. The replay uses bare addresses, so the caller
        keeps the buffers alive.
        """

    def constant(self, values: np.ndarray, stream: Stream) -> Buffer:
        buffer = self.empty(values.shape, values.dtype)
        self.write(buffer, values, stream)
        return buffer

    def write(self, buffer: Buffer, values: np.ndarray, stream: Stream) -> None:
        """Upload and wait. For set-up and checks."""
        flat = np.ascontiguousarray(values, buffer.dtype).reshape(buffer.shape)
        self.upload(buffer, flat, stream)
        self.synchronize(stream)

    def read(self, buffer: Buffer, stream: Stream) -> np.ndarray:
        """Download and wait. For set-up and checks."""
        values = np.empty(buffer.shape, buffer.dtype)
        self.download(values, buffer, stream)
        self.synchronize(stream)
        return values
