"""A `Device` that runs the CUDA source on the CPU at once, for machines with no CUDA toolkit.

It shows the kernels' arithmetic and the pipeline's logic. The stand-in in `driver/` checks the
rest: memory, streams, graphs and contexts.
"""

import ctypes
import re
import shutil
import subprocess
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from groupact.runtime.backends.device.backend import DeviceBackend
from groupact.runtime.backends.device.onnxruntime import onnxruntime_loader
from groupact.runtime.bundle.reader import Bundle
from groupact.runtime.gpu.compiler import portable_source
from groupact.runtime.gpu.device import Buffer, Device, pack
from support import BUNDLE

TYPES = {"P": ctypes.c_void_p, "i": ctypes.c_int, "f": ctypes.c_float}

COMPILER = ["g++", "-std=c++17", "-O2", "-march=native", "-U_FORTIFY_SOURCE", "-fPIC"]
COMPILER += ["-fsanitize=bounds,alignment", "-fsanitize-undefined-trap-on-error"]


def kernel_names(extra_source=""):
    pattern = r"KERNEL void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)\("
    return re.findall(pattern, portable_source() + extra_source)


def host_source(extra_source=""):
    """The kernels as C++, each with a `launch_` and a `codes_` function."""
    exports = "".join(f"EXPORT({kernel})\n" for kernel in kernel_names(extra_source))
    header = Path(__file__).with_suffix(".h").read_text()
    return header + portable_source() + extra_source + exports


class HostDevice(Device):
    name, architecture, kind = "host", 89, "cpu"

    def __init__(self, folder, extra_source=""):
        if not shutil.which("g++"):
            pytest.skip("running the kernels without a GPU needs g++ 12 or newer")
        command = [*COMPILER, "-shared", "-x", "c++", "-", "-o", str(folder / "kernels.so")]
        subprocess.run(command, input=host_source(extra_source), text=True, check=True)
        self._library = ctypes.CDLL(str(folder / "kernels.so"))
        self._lock, self.backwards = threading.RLock(), False

    def active(self):
        return self._lock

    def empty(self, shape, dtype):
        memory = np.empty(shape, dtype)
        memory.view(np.uint8).fill(255)  # NaNs
        return Buffer(memory.ctypes.data, tuple(shape), memory.dtype, memory)

    def pinned(self, shape, dtype):
        return np.empty(shape, dtype)

    def new_stream(self):
        return SimpleNamespace(handle=0)

    def copy(self, target, source, stream):
        assert target.nbytes == source.nbytes
        ends = [a.pointer if isinstance(a, Buffer) else a.ctypes.data for a in (target, source)]
        ctypes.memmove(*ends, source.nbytes)

    upload = download = copy

    def launch(self, kernel, grid, block, stream, *arguments):
        codes, values = pack(arguments)
        sizes = (ctypes.c_uint * 6)(*(*grid, 1, 1)[:3], *(*block, 1, 1)[:3])
        boxed = [TYPES[code](value) for code, value in zip(codes, values, strict=True)]
        pointers = (ctypes.c_void_p * len(boxed))(*map(ctypes.addressof, boxed))
        function = getattr(self._library, f"launch_{kernel}")
        function.restype = ctypes.c_bool
        assert function(sizes, self.backwards, codes.encode(), pointers), (
            f"{kernel} takes no {codes}"
        )

    def synchronize(self, *streams):
        """All is done by the time that it is enqueued."""

    wait_stream = synchronize

    def record_event(self, stream):
        return time.monotonic()

    def elapsed(self, first, last):
        return last - first

    def capture(self, enqueue, stream):
        enqueue()
        return enqueue


def on_host(device, precision, folder=BUNDLE):
    """The GPU pipeline on this device, with ONNX Runtime's CPU provider."""
    loader = onnxruntime_loader
    return DeviceBackend("onnxruntime", device, Bundle(folder), precision, loader, loader)
