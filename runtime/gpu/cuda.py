"""The first CUDA GPU, through PyCUDA, in the primary context that TensorRT, ONNX Runtime and
torch use too. `CUDA_VISIBLE_DEVICES` chooses among several.
"""

import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ..base.errors import GroupactError, require
from .compiler import compile_kernels
from .device import Argument, Buffer, Device, Queue, pack

NON_BLOCKING = 1  # a stream that does not wait for the default one


Owner = TypeVar("Owner")


class _Owner:
    """What a buffer and its views hold on to."""


@cache
def open_cuda() -> "CudaDevice":
    return CudaDevice()


class CudaDevice(Device):
    kind = "cuda"

    def __init__(self, extra_source: str = "") -> None:
        try:
            self.driver = require("pycuda.driver")
        except ImportError as error:
            raise GroupactError(f"PyCUDA cannot load ({error}). Run `groupact doctor`.") from error
        try:
            self.driver.init()
            gpu = self.driver.Device(0)
        except self.driver.Error as error:
            raise GroupactError(
                f"There is no usable GPU ({error}). Run `groupact doctor`."
            ) from error
        major, minor = gpu.compute_capability()
        self.name, self.architecture = gpu.name(), 10 * major + minor
        self._context = gpu.retain_primary_context()
        self._markers: dict[int, Any] = {}
        self._kernels: dict[str, Any] = {}
        with self.active():
            self._module = self.driver.module_from_buffer(
                compile_kernels(self.architecture, extra_source)
            )

    @contextmanager
    def active(self) -> Iterator[None]:
        self._context.push()
        try:
            yield
        except self.driver.Error as error:
            raise GroupactError(f"The GPU failed: {error}. Run `groupact doctor`.") from error
        finally:
            self.driver.Context.pop()

    def empty(self, shape: Sequence[int], dtype: DTypeLike) -> Buffer:
        memory = self.driver.mem_alloc(max(math.prod(shape), 1) * np.dtype(dtype).itemsize)
        return Buffer(int(memory), tuple(shape), np.dtype(dtype), self._owning(_Owner(), memory))

    def pinned(self, shape: Sequence[int], dtype: DTypeLike) -> np.ndarray:
        array = self.driver.pagelocked_empty(tuple(shape), np.dtype(dtype))
        return self._owning(array, array.base)

    def _owning(self, owner: Owner, memory: Any) -> Owner:
        """Free `memory` with `owner`. Left to itself, PyCUDA leaks what another thread drops."""

        def release() -> None:
            with self.active():
                memory.free()

        weakref.finalize(owner, release).atexit = False
        return owner

    def queue(self) -> Queue:
        return self.driver.Stream(NON_BLOCKING)

    def upload(self, target: Buffer, source: np.ndarray, queue: Queue) -> None:
        assert source.nbytes == target.nbytes
        self.driver.memcpy_htod_async(target.pointer, source, queue)

    def download(self, target: np.ndarray, source: Buffer, queue: Queue) -> None:
        assert source.nbytes == target.nbytes
        self.driver.memcpy_dtoh_async(target, source.pointer, queue)

    def copy(self, target: Buffer, source: Buffer, queue: Queue) -> None:
        assert source.nbytes == target.nbytes
        self.driver.memcpy_dtod_async(target.pointer, source.pointer, source.nbytes, queue)

    def launch(
        self,
        kernel: str,
        grid: Sequence[int],
        block: Sequence[int],
        queue: Queue,
        *arguments: Argument,
    ) -> None:
        codes, values = pack(arguments)
        if kernel not in self._kernels:
            self._kernels[kernel] = self._module.get_function(kernel).prepare(codes)
        self._kernels[kernel].prepared_async_call(
            (*grid, 1, 1)[:3], (*block, 1, 1)[:3], queue, *values
        )

    def follow(self, queue: Queue, leader: Queue) -> None:
        if leader.handle not in self._markers:  # a wait binds to the latest record, so one serves
            self._markers[leader.handle] = self.driver.Event(self.driver.event_flags.DISABLE_TIMING)
        self._markers[leader.handle].record(leader)
        queue.wait_for_event(self._markers[leader.handle])

    def finish(self, queue: Queue) -> None:
        queue.synchronize()

    def mark(self, queue: Queue) -> Any:
        return self.driver.Event().record(queue)

    def between(self, first: Any, last: Any) -> float:
        with self.active():
            return last.time_since(first) / 1000

    def record(self, enqueue: Callable[[], object], queue: Queue) -> Callable[[], None]:
        api = require("cuda.bindings.driver")  # PyCUDA has no graphs
        stream = api.CUstream(queue.handle)
        enqueue()  # libraries and kernels load on first use, which a capture does not allow
        self.finish(queue)
        # Relaxed, since garbage collection may free memory at any moment.
        mode = api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        _checked(api.cuStreamBeginCapture(stream, mode))
        try:
            enqueue()
        finally:
            ended = api.cuStreamEndCapture(stream)
        graph = _checked(ended)
        executable = _checked(api.cuGraphInstantiate(graph, 0))
        _checked(api.cuGraphDestroy(graph))

        def replay() -> None:
            _checked(api.cuGraphLaunch(executable, stream))

        weakref.finalize(replay, api.cuGraphExecDestroy, executable)
        return replay


def _checked(result: tuple) -> Any:
    status, *values = result
    if int(status):
        raise GroupactError(f"The GPU failed: {status.name}. Run `groupact doctor`.")
    return values[0] if values else None
