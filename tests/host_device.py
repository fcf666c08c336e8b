"""A `Device` that runs the CUDA source on the CPU, and is strict where a GPU would be silent.

New memory holds NaNs and ends at a page that cannot be touched. Work is not done until the host
waits for it, and then only what that queue depends on, so a missing wait gives a wrong result.
"""

import ctypes
import math
import mmap
import re
import shutil
import subprocess
import threading
import time
from collections import Counter, deque
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from groupact.runtime.backends.device.backend import DeviceBackend
from groupact.runtime.backends.device.onnxruntime import BoundSession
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


class HostQueue:
    handle = 0

    def __init__(self):
        self.work = deque()

    def run(self, until=None):
        while self.work and (until is None or until in self.work):
            self.work.popleft()()


class HostDevice(Device):
    name, architecture, kind = "host", 89, "cpu"

    def __init__(self, folder, extra_source=""):
        if not shutil.which("g++"):
            pytest.skip("running the kernels without a GPU needs g++ 12 or newer")
        command = [*COMPILER, "-shared", "-x", "c++", "-", "-o", str(folder / "kernels.so")]
        subprocess.run(command, input=host_source(extra_source), text=True, check=True)
        self._library = ctypes.CDLL(str(folder / "kernels.so"))
        self._lock = threading.RLock()
        self.kernels, self.backwards, self.calls = kernel_names(), False, Counter()

    def active(self):
        return self._lock

    def empty(self, shape, dtype):
        self.calls["allocate"] += 1
        size = 16 * math.ceil(max(math.prod(shape), 1) * np.dtype(dtype).itemsize / 16)
        usable = mmap.PAGESIZE * math.ceil(size / mmap.PAGESIZE)
        memory = np.frombuffer(mmap.mmap(-1, usable + mmap.PAGESIZE), np.uint8)
        memory[:] = 255
        fence = memory.ctypes.data + usable
        assert (
            ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence), ctypes.c_size_t(mmap.PAGESIZE), 0)
            == 0
        )
        return Buffer(fence - size, tuple(shape), np.dtype(dtype), memory)

    def pinned(self, shape, dtype):
        self.calls["allocate"] += 1
        return np.empty(shape, dtype)

    def queue(self):
        return HostQueue()

    def upload(self, target, source, queue):
        self.calls["upload"] += 1
        self._move(target, source, queue)

    def download(self, target, source, queue):
        self.calls["downloaded bytes"] += source.nbytes
        self._move(target, source, queue)

    def copy(self, target, source, queue):
        self._move(target, source, queue)

    def launch(self, kernel, grid, block, queue, *arguments):
        assert math.prod(block) <= 1024
        assert max(grid[1:], default=0) < 65536
        self.calls[kernel] += 1
        queue.work.append(partial(self._run, kernel, grid, block, *pack(arguments)))

    def follow(self, queue, leader):
        leader.work.append(marker := lambda: None)
        queue.work.append(partial(leader.run, until=marker))

    def finish(self, queue):
        self.calls["wait"] += 1
        queue.run()

    def mark(self, queue):
        times = []
        queue.work.append(lambda: times.append(time.monotonic()))
        return times

    def between(self, first, last):
        return last[0] - first[0]

    def record(self, enqueue, queue):
        enqueue()
        queue.run()
        enqueue()
        steps = list(queue.work)
        queue.work.clear()
        return lambda: queue.work.extend(steps)

    def _move(self, target, source, queue):
        assert target.nbytes == source.nbytes
        assert all(isinstance(a, Buffer) or a.flags.c_contiguous for a in (target, source))
        addresses = [
            a.pointer if isinstance(a, Buffer) else a.ctypes.data for a in (target, source)
        ]
        queue.work.append(partial(ctypes.memmove, *addresses, source.nbytes))

    def _run(self, kernel, grid, block, codes, values):
        sizes = (ctypes.c_uint * 6)(*(*grid, 1, 1)[:3], *(*block, 1, 1)[:3])
        boxed = [TYPES[code](value) for code, value in zip(codes, values, strict=True)]
        pointers = (ctypes.c_void_p * len(boxed))(*map(ctypes.addressof, boxed))
        function = getattr(self._library, f"launch_{kernel}")
        function.restype = ctypes.c_bool
        assert function(sizes, self.backwards, codes.encode(), pointers), (
            f"{kernel} does not take {codes}"
        )


def on_host(device, precision, folder=BUNDLE):
    """The GPU pipeline on this device, with ONNX Runtime's CPU provider."""
    bundle = Bundle(folder)

    def load(network, inputs, queue):
        session = BoundSession(device, bundle, precision, network, inputs, queue)
        session.enqueue = partial(queue.work.append, session.enqueue)
        return session

    return DeviceBackend("host", device, load, bundle, precision, load)
