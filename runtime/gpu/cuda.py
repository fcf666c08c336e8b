"""The first CUDA GPU, through PyCUDA, in the primary context that TensorRT, ONNX Runtime and
torch use too. `CUDA_VISIBLE_DEVICES` chooses among several.
"""

import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ..base.errors import GroupactError, reason, require
from .compiler import compile_kernels, nvrtc_version
from .device import Argument, Buffer, Device, Stream, pack

NON_BLOCKING = 1  # a stream that does not wait for the default one

Owner = TypeVar("Owner")


class _Handle:
    """One of the driver's objects, which lasts as long as this does."""

    def __init__(self, native: Any) -> None:
        self.held = [native]

    @property
    def native(self) -> Any:
        return self.held[0]

    @property
    def handle(self) -> int:
        return self.native.handle


@cache
def open_cuda() -> "CudaDevice":
    return CudaDevice()


class CudaDevice(Device):
    kind = "cuda"

    def __init__(self, extra_source: str = "") -> None:
        self.driver = require("pycuda.driver")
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
        self._kernels: dict[str, Any] = {}
        cubin = compile_kernels(self.architecture, extra_source)
        with self.active():
            try:
                self._module = self.driver.module_from_buffer(cubin)
            except self.driver.Error as error:
                major, minor = divmod(self.driver.get_driver_version() // 10, 100)
                raise GroupactError(
                    f"The driver, which is for CUDA {major}.{minor}, refuses the kernels from "
                    f"NVRTC {nvrtc_version()} ({reason(error)}). Upgrade the driver, or install "
                    f"the NVRTC and cuda-bindings of CUDA {major}."
                ) from error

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
        return Buffer(int(memory), tuple(shape), np.dtype(dtype), self._hold(memory))

    def pinned(self, shape: Sequence[int], dtype: DTypeLike) -> np.ndarray:
        array = self.driver.pagelocked_empty(tuple(shape), np.dtype(dtype))
        return self._on_collection(array, array.base.free)

    def new_stream(self) -> Stream:
        return self._hold(self.driver.Stream(NON_BLOCKING))

    def _hold(self, native: Any) -> _Handle:
        handle = _Handle(native)
        return self._on_collection(handle, handle.held.clear)

    def _on_collection(self, owner: Owner, release: Callable[[], object]) -> Owner:
        """Left to itself, PyCUDA leaks what is dropped on a thread where no context is current."""

        def in_context() -> None:
            with self.active():
                release()

        weakref.finalize(owner, in_context).atexit = False
        return owner

    def upload(self, target: Buffer, source: np.ndarray, stream: Stream) -> None:
        assert source.nbytes == target.nbytes
        self.driver.memcpy_htod_async(target.pointer, source, stream.native)

    def download(self, target: np.ndarray, source: Buffer, stream: Stream) -> None:
        assert source.nbytes == target.nbytes
        self.driver.memcpy_dtoh_async(target, source.pointer, stream.native)

    def copy(self, target: Buffer, source: Buffer, stream: Stream) -> None:
        assert source.nbytes == target.nbytes
        self.driver.memcpy_dtod_async(target.pointer, source.pointer, source.nbytes, stream.native)

    def launch(
        self,
        kernel: str,
        grid: Sequence[int],
        block: Sequence[int],
        stream: Stream,
        *arguments: Argument,
    ) -> None:
        codes, values = pack(arguments)
        if kernel not in self._kernels:
            self._kernels[kernel] = self._module.get_function(kernel).prepare(codes)
        self._kernels[kernel].prepared_async_call(
            (*grid, 1, 1)[:3], (*block, 1, 1)[:3], stream.native, *values
        )

    def wait_stream(self, stream: Stream, other: Stream) -> None:
        event = self.driver.Event(self.driver.event_flags.DISABLE_TIMING)
        stream.native.wait_for_event(event.record(other.native))  # the wait outlasts the event

    def synchronize(self, stream: Stream) -> None:
        stream.native.synchronize()

    def record_event(self, stream: Stream) -> Any:
        return self._hold(self.driver.Event().record(stream.native))

    def elapsed(self, first: Any, last: Any) -> float:
        with self.active():
            return last.native.time_since(first.native) / 1000

    def capture(self, enqueue: Callable[[], None], stream: Stream) -> Callable[[], None]:
        enqueue()  # libraries and kernels load on first use, which a capture does not allow
        self.synchronize(stream)
        if not self.uses_graphs:
            return enqueue
        api = require("cuda.bindings.driver")  # PyCUDA has no graphs
        # Relaxed, since garbage collection may free memory at any moment.
        mode = api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        _checked(api.cuStreamBeginCapture, stream.handle, mode)
        try:
            enqueue()
        except BaseException:
            api.cuStreamEndCapture(stream.handle)
            raise
        graph = _checked(api.cuStreamEndCapture, stream.handle)
        try:
            executable = _checked(api.cuGraphInstantiate, graph, 0)
        finally:
            api.cuGraphDestroy(graph)

        def replay() -> None:
            _checked(api.cuGraphLaunch, executable, stream.handle)

        return self._on_collection(replay, partial(api.cuGraphExecDestroy, executable))


def _checked(function: Callable[..., tuple], *arguments: object) -> Any:
    status, *values = function(*arguments)
    if int(status):
        raise GroupactError(
            f"The GPU failed: {function.__name__} gave {status.name}. Run `groupact doctor`."
        )
    return values[0] if values else None
