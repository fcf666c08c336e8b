"""A stand-in for TensorRT's bindings, on ONNX Runtime and the stand-in driver.

Linked as `tensorrt.py` it has the calls of TensorRT 10.3 to 11, and as `tensorrt_rtx.py` those of
TensorRT-RTX. It holds callers to the documented contracts, and keeps nothing alive for them.
In STANDIN_FAIL, `step` makes a step fail, and `step:text` does for graphs that contain the text.
"""

import ctypes
import enum
import json
import math
import os
import time
import weakref
from functools import cache
from itertools import count

import numpy as np
import onnxruntime

_IS_RTX = __name__ == "tensorrt_rtx"
__version__ = "1.7.0+standin" if _IS_RTX else "10.3.0+standin"
_ALIGNMENT = 256

NetworkDefinitionCreationFlag = enum.Enum(
    "NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": 0 if _IS_RTX else 1}, type=int
)
BuilderFlag = enum.Enum("BuilderFlag", ["TF32"] + ["REQUIRE_USER_ALLOCATION"] * _IS_RTX)
TensorIOMode = enum.Enum("TensorIOMode", ["INPUT", "OUTPUT"])
DataType = enum.Enum("DataType", {"FLOAT": "float", "HALF": "float16", "UINT8": "uint8"})
if _IS_RTX:
    ComputeCapability = enum.Enum(
        "ComputeCapability", {"CURRENT": 0} | {f"SM{n}": n for n in (75, 80, 86, 89, 120, 121)}
    )


def nptype(trt_type):
    return {"FLOAT": np.float32, "HALF": np.float16, "UINT8": np.uint8}[trt_type.name]


class ILogger:
    Severity = enum.IntEnum("Severity", ["INTERNAL_ERROR", "ERROR", "WARNING", "INFO"], start=0)

    def log(self, severity, msg):
        raise NotImplementedError


class IProfiler:
    def report_layer_time(self, layer_name, ms):
        raise NotImplementedError


@cache
def _driver():
    return ctypes.CDLL("libcuda.so.1")


def _alive(reference, what):
    if (found := reference()) is None:
        _driver().standin_fault(f"TensorRT's {what} was destroyed while in use".encode())
        raise RuntimeError(f"the {what} was destroyed")
    return found


def _architecture():
    return int(os.environ.get("STANDIN_ARCHITECTURE", 89))


class _Logging:
    def __init__(self, logger):
        self._logger = weakref.ref(logger)

    def _refuse(self, cause, result=None):
        _alive(self._logger, "logger").log(ILogger.Severity.ERROR, cause)
        return result

    def _fails(self, step, graph=b""):
        _driver().cuCtxGetCurrent(ctypes.byref(context := ctypes.c_void_p()))
        if not context and not (_IS_RTX and step == "build_serialized_network"):
            return self._refuse(f"{step}: no CUDA context is current", True)
        for word in os.environ.get("STANDIN_FAIL", "").split():
            name, _, text = word.partition(":")
            if name == step and text.encode() in graph:
                return self._refuse(f"{step}: planted failure", True)
        return False


class INetworkDefinition:
    def __init__(self, flags):
        self._flags = flags


class OnnxParser(_Logging):
    def __init__(self, network, logger):
        super().__init__(logger)
        network._parser = weakref.ref(self)  # it owns the weights

    def parse(self, model, path=None):
        self._graph = bytes(model)
        try:
            _session(self._graph)
        except Exception as error:
            self._error = str(error)
            return False
        return True

    def get_error(self, index):
        return self._error


class ITimingCache:
    def serialize(self):
        return b"timings"


class IBuilderConfig:
    def __init__(self):
        self._flags, self._target, self._timings = {"TF32"}, 0, None

    def set_flag(self, flag):
        self._flags.add(flag.name)

    def clear_flag(self, flag):
        self._flags.discard(flag.name)

    if _IS_RTX:
        num_compute_capabilities = 0

        def set_compute_capability(self, compute_capability, index):
            self._target = compute_capability.value
            return index < self.num_compute_capabilities
    else:

        def create_timing_cache(self, serialized_timing_cache):
            return ITimingCache() if serialized_timing_cache in (b"", b"timings") else None

        def set_timing_cache(self, cache, ignore_mismatch):
            self._timings = weakref.ref(cache)
            return True


class Builder(_Logging):
    def create_network(self, flags=0):
        return INetworkDefinition(flags)

    def create_builder_config(self):
        return IBuilderConfig()

    def build_serialized_network(self, network, config):
        graph = _alive(network._parser, "parser")._graph
        if config._timings:
            _alive(config._timings, "timing cache")
        if not network._flags & 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED:
            return self._refuse("only strongly typed networks are supported")
        if self._fails("build_serialized_network", graph):
            return None
        header = [__version__, config._target or _architecture(), sorted(config._flags)]
        return memoryview(json.dumps(header).encode() + b"\n" + graph)


class Runtime(_Logging):
    def deserialize_cuda_engine(self, serialized_engine):
        header, _, graph = bytes(serialized_engine).partition(b"\n")
        if not header.startswith(json.dumps([__version__, _architecture()])[:-1].encode()):
            return self._refuse("the engine was built for another version or GPU")
        if self._fails("deserialize_cuda_engine", graph):
            return None
        return ICudaEngine(self, graph, json.loads(header)[2])


def _session(graph):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


if _IS_RTX:

    class IRuntimeCache:
        _kernels = b""

        def deserialize(self, blob):
            self._kernels = bytes(blob)
            return True

        def serialize(self):
            return memoryview(self._kernels)

    class IRuntimeConfig:
        _cache = None

        def create_runtime_cache(self):
            return IRuntimeCache()

        def set_runtime_cache(self, cache):
            self._cache = weakref.ref(cache)
            return True


class ICudaEngine(_Logging):
    def __init__(self, runtime, graph, flags):
        super().__init__(runtime._logger())
        self._runtime, self._graph, self._flags = weakref.ref(runtime), graph, flags
        self._session = _session(graph)
        values = self._session.get_outputs() + self._session.get_inputs()  # no order is promised
        self._tensors = {value.name: value for value in values}

    @property
    def num_io_tensors(self):
        return len(self._tensors)

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_shape(self, name):
        return tuple(size if isinstance(size, int) else -1 for size in self._tensors[name].shape)

    def get_tensor_dtype(self, name):
        return DataType(self._tensors[name].type.removeprefix("tensor(").removesuffix(")"))

    def get_tensor_mode(self, name):
        is_input = any(name == value.name for value in self._session.get_inputs())
        return TensorIOMode.INPUT if is_input else TensorIOMode.OUTPUT

    def _new_context(self, runtime_cache):
        fails = self._fails("create_execution_context", self._graph)
        return None if fails else IExecutionContext(self, runtime_cache)

    if _IS_RTX:

        def create_runtime_config(self):
            return IRuntimeConfig()

        def create_execution_context(self, runtime_config=None):
            return self._new_context(runtime_config and runtime_config._cache)
    else:

        def create_execution_context(self, strategy=None):
            return self._new_context(None)


_runs, _numbers = {}, count(1)  # what each enqueued run uses; a graph may replay it for ever
_compilations = []  # by TensorRT-RTX, of the graphs that were not in a runtime cache


class IExecutionContext(_Logging):
    profiler = None

    def __init__(self, engine, runtime_cache):
        super().__init__(engine._logger())
        self._engine, self._cache = weakref.ref(engine), runtime_cache
        self._addresses, self._has_run = {}, False
        if _IS_RTX and not (runtime_cache and _alive(runtime_cache, "runtime cache")._kernels):
            _compilations.append(len(engine._graph))
        if runtime_cache:
            runtime_cache()._kernels = b"kernels"

    def set_tensor_address(self, name, memory):
        if name not in _alive(self._engine, "engine")._tensors:
            return self._refuse(f"there is no tensor {name}", False)
        if memory % _ALIGNMENT:
            return self._refuse(f"{name} is not aligned to {_ALIGNMENT} bytes", False)
        self._addresses[name] = memory
        return True

    def _allows_capture(self):
        return not _IS_RTX or "REQUIRE_USER_ALLOCATION" in self._engine()._flags

    if _IS_RTX:

        def is_stream_capturable(self, stream):
            return self._allows_capture() and not self._fails("is_stream_capturable")

    def execute_async_v3(self, stream_handle):
        engine, stream = _alive(self._engine, "engine"), ctypes.c_void_p(stream_handle)
        if self._fails("execute_async_v3", engine._graph):
            return False
        if unset := engine._tensors.keys() - self._addresses.keys():
            return self._refuse(f"the address of {min(unset)} is not set", False)
        _driver().cuStreamIsCapturing(stream, ctypes.byref(capturing := ctypes.c_int()))
        if not (self._has_run and self._allows_capture() and self.profiler is None):
            if capturing:
                _driver().cuStreamSynchronize(stream)  # which invalidates the capture
                return self._refuse("this run allocates or waits, so it cannot be captured", False)
            self._has_run = True
        _runs[number := next(_numbers)] = (weakref.ref(self), dict(self._addresses))
        return not _driver().cuLaunchHostFunc(stream, _run, ctypes.c_void_p(number))


@ctypes.CFUNCTYPE(None, ctypes.c_void_p)
def _run(number):
    reference, addresses = _runs[number]
    try:
        context = _alive(reference, "execution context")
        engine = _alive(context._engine, "engine")
        _alive(engine._runtime, "runtime")
        if context._cache:
            _alive(context._cache, "runtime cache")
        started, names = time.perf_counter(), [one.name for one in engine._session.get_outputs()]
        feed = {n: _array(engine, n, at, False) for n, at in addresses.items() if n not in names}
        for name, values in zip(names, engine._session.run(names, feed), strict=True):
            _array(engine, name, addresses[name], True)[...] = values
        if context.profiler:
            context.profiler.report_layer_time("whole graph", 1e3 * (time.perf_counter() - started))
    except Exception as error:
        _driver().standin_fault(f"an engine failed: {error}".encode())


def _array(engine, name, address, is_write):
    shape, kind = engine.get_tensor_shape(name), np.dtype(nptype(engine.get_tensor_dtype(name)))
    size = math.prod(shape) * kind.itemsize
    if not _driver().standin_check(ctypes.c_size_t(address), ctypes.c_size_t(size), is_write):
        raise RuntimeError(name)
    return np.frombuffer((ctypes.c_char * size).from_address(address), kind).reshape(shape)
