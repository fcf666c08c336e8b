"""Choosing a backend and checking it."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

from ..bundle import Bundle
from ..engines.builder import load_tensorrt
from ..errors import GroupactError, require
from ..gpu.cuda import open_cuda
from ..probe import check_input_kernels, check_probe
from ..settings import Precision
from .on_device import DeviceBackend
from .onnxruntime_cpu import OnnxRuntimeCpu
from .onnxruntime_gpu import PROVIDERS, BoundSession
from .protocol import Backend, Loader
from .tensorrt import TensorRtNetwork

log = logging.getLogger(__name__)

PRECISIONS: dict[str, Precision] = {"auto": "fp32", "fp32": "fp32", "fp16": "fp16", "int8": "int8"}


def onnxruntime_has_cuda() -> bool:
    return PROVIDERS["cuda"] in require("onnxruntime").get_available_providers()


def torch_has_cuda() -> bool:
    return bool(require("torch").cuda.is_available())


def _on_gpu(name: str, load: Loader, bundle: Bundle, precision: Precision) -> Backend:
    load_detector: Loader | None = load
    if name == "torch":  # a detector is stored only as ONNX
        has_cuda = find_spec("onnxruntime") and onnxruntime_has_cuda()
        load_detector = partial(BoundSession, open_cuda(), bundle, precision) if has_cuda else None
    backend = DeviceBackend(name, open_cuda(), load, bundle, precision, load_detector)
    check_input_kernels(backend, bundle)
    return backend


def _tensorrt(bundle: Bundle, precision: Precision) -> Backend:
    load_tensorrt()
    return _on_gpu(
        "tensorrt", partial(TensorRtNetwork, open_cuda(), bundle, precision), bundle, precision
    )


def _onnxruntime(bundle: Bundle, precision: Precision) -> Backend:
    if not onnxruntime_has_cuda():
        return OnnxRuntimeCpu(bundle, precision)
    return _on_gpu(
        "onnxruntime", partial(BoundSession, open_cuda(), bundle, precision), bundle, precision
    )


def _torch(bundle: Bundle, precision: Precision) -> Backend:
    if not torch_has_cuda():
        from .torch_cpu import TorchCpu

        return TorchCpu(bundle, precision)
    from .torch_gpu import torch_loader

    return _on_gpu("torch", torch_loader(open_cuda(), bundle, precision), bundle, precision)


BACKENDS: dict[str, Callable[[Bundle, Precision], Backend]] = {
    "tensorrt": _tensorrt,
    "torch": _torch,
    "onnxruntime": _onnxruntime,
    "cpu": OnnxRuntimeCpu,
}


def open_backend(bundle: Bundle, name: str = "auto", precision: str = "auto") -> Backend:
    """A backend that has reproduced the bundle's probe. Only "auto" ever tries a second one."""
    choices = {"backend": (name, ["auto", *BACKENDS]), "precision": (precision, list(PRECISIONS))}
    for role, (value, known) in choices.items():
        if value not in known:
            raise GroupactError(f"There is no {role} {value!r}. Choose from {', '.join(known)}.")

    def checked(candidate: str) -> Backend:
        backend = BACKENDS[candidate](bundle, PRECISIONS[precision])
        check_probe(backend, bundle)
        return backend

    if name != "auto":
        return checked(name)
    for candidate in gpu_backends():
        try:
            return checked(candidate)
        except GroupactError as error:
            log.warning("Not using %s on the GPU: %s", candidate, error)
    return checked("cpu")


def gpu_backends() -> Iterator[str]:
    """The installed ones, fastest first. Each is imported only when the one before has failed."""
    if not find_spec("pycuda"):
        return
    if find_spec("tensorrt") or find_spec("tensorrt_rtx"):
        yield "tensorrt"
    if find_spec("torch") and torch_has_cuda():
        yield "torch"
    if find_spec("onnxruntime") and onnxruntime_has_cuda():
        yield "onnxruntime"
