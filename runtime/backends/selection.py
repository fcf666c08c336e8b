"""Choosing a backend and checking it."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

from ..base.errors import GroupactError, require
from ..bundle.reader import Bundle
from ..bundle.settings import Precision
from ..gpu.cuda import open_cuda
from ..gpu.engines.builder import load_tensorrt
from .device.backend import DeviceBackend
from .device.onnxruntime import PROVIDERS, BoundSession
from .device.tensorrt import TensorRtNetwork
from .host.onnxruntime import onnxruntime_cpu
from .precision import CPU, passed_precisions, verdict_for
from .probe import check_input_kernels, check_probe
from .protocol import Backend, Loader

log = logging.getLogger(__name__)

PRECISIONS: dict[str, Precision] = {"fp32": "fp32", "fp16": "fp16", "int8": "int8"}


def onnxruntime_has_cuda() -> bool:
    return PROVIDERS["cuda"] in require("onnxruntime").get_available_providers()


def torch_has_cuda() -> bool:
    return bool(require("torch").cuda.is_available())


def _on_gpu(name: str, load: Loader, bundle: Bundle, precision: Precision) -> Backend:
    load_auxiliary: Loader | None = load
    if name == "torch":  # a detector or segmenter is stored only as ONNX
        has_cuda = find_spec("onnxruntime") and onnxruntime_has_cuda()
        load_auxiliary = partial(BoundSession, open_cuda(), bundle, precision) if has_cuda else None
    backend = DeviceBackend(name, open_cuda(), load, bundle, precision, load_auxiliary)
    check_input_kernels(backend, bundle)
    return backend


def _tensorrt(bundle: Bundle, precision: Precision) -> Backend:
    load_tensorrt()
    return _on_gpu(
        "tensorrt", partial(TensorRtNetwork, open_cuda(), bundle, precision), bundle, precision
    )


def _onnxruntime(bundle: Bundle, precision: Precision) -> Backend:
    if not onnxruntime_has_cuda():
        return onnxruntime_cpu(bundle, precision)
    return _on_gpu(
        "onnxruntime", partial(BoundSession, open_cuda(), bundle, precision), bundle, precision
    )


def _torch(bundle: Bundle, precision: Precision) -> Backend:
    if not torch_has_cuda():
        from .host.torch import torch_cpu

        return torch_cpu(bundle, precision)
    from .device.torch import torch_loader

    return _on_gpu("torch", torch_loader(open_cuda(), bundle, precision), bundle, precision)


BACKENDS: dict[str, Callable[[Bundle, Precision], Backend]] = {
    "tensorrt": _tensorrt,
    "torch": _torch,
    "onnxruntime": _onnxruntime,
    "cpu": onnxruntime_cpu,
}


def open_backend(
    bundle: Bundle, name: str = "auto", precision: str = "auto", *, quiet: bool = False
) -> Backend:
    """A backend that has reproduced the bundle's probe. Only "auto" ever tries a second choice.

    A precision that is named is used whatever its verdict, with a warning unless `quiet`.
    """
    choices = {"backend": (name, list(BACKENDS)), "precision": (precision, list(PRECISIONS))}
    for role, (value, known) in choices.items():
        if value not in ("auto", *known):
            raise GroupactError(
                f"There is no {role} {value!r}. Choose from auto, {', '.join(known)}."
            )
    for candidate in gpu_backends() if name == "auto" else ():
        try:
            return open_backend(bundle, candidate, precision, quiet=quiet)
        except GroupactError as error:
            log.warning("Not using %s on the GPU: %s", candidate, error)
    name = "cpu" if name == "auto" else name
    if precision != "auto":
        backend = _checked(name, bundle, PRECISIONS[precision])
        if precision != "fp32" and not quiet:
            _warn_unless_passed(backend, bundle)
        return backend
    for faster in passed_precisions(bundle.manifest, *_identity(name))[:-1]:
        try:
            return _checked(name, bundle, faster)
        except GroupactError as error:
            log.warning("Not using %s: %s", faster, error)
    return _checked(name, bundle, "fp32")


def _checked(name: str, bundle: Bundle, precision: Precision) -> Backend:
    backend = BACKENDS[name](bundle, precision)
    check_probe(backend, bundle)
    return backend


def _identity(name: str) -> tuple[str, str]:
    """The name and hardware that a backend will report once it is open."""
    if name == "cpu":
        return "onnxruntime", CPU
    if name == "tensorrt":
        load_tensorrt()
    elif not (torch_has_cuda() if name == "torch" else onnxruntime_has_cuda()):
        return name, CPU
    return name, open_cuda().name


def _warn_unless_passed(backend: Backend, bundle: Bundle) -> None:
    verdict = verdict_for(bundle.manifest, backend.form, backend.name, backend.hardware)
    if bundle.spec.trained and not (verdict and verdict.outcome == "passed"):
        log.warning(
            "%s has not passed the accuracy gate: %s.",
            backend.precision,
            verdict.reason.rstrip(".") if verdict else "run `groupact calibrate`",
        )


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
