import ctypes
import os
from importlib.util import find_spec

import pytest

if "STANDIN_CUDA" not in os.environ:  # `make test-driver` sets it
    collect_ignore_glob = ["test_*.py"]
else:  # each of these is for one of its two machines
    collect_ignore = ["test_bindings.py" if find_spec("torch") else "test_rehearsal.py"]


class StandIn:
    def __init__(self, monkeypatch):
        self._library, self._monkeypatch = ctypes.CDLL("libcuda.so.1"), monkeypatch
        self._library.standin_reset.restype = ctypes.c_char_p
        self._library.standin_allocated.restype = ctypes.c_long

    def reset(self, seed=0):
        """The faults found so far. The counts and the order of streams start afresh."""
        return self._library.standin_reset(seed).decode()

    def count(self, call):
        return self._library.standin_count(call.encode())

    def allocated(self):
        return self._library.standin_allocated()

    def fail(self, calls):
        self._monkeypatch.setenv("STANDIN_FAIL", calls)


@pytest.fixture
def standin(cuda_device, monkeypatch):
    return StandIn(monkeypatch)
