"""Choosing a backend and checking it."""

from ..bundle import Bundle
from ..errors import GroupactError
from ..probe import check_probe
from ..settings import Precision
from .onnxruntime_cpu import OnnxRuntimeCpu
from .protocol import Backend

PRECISIONS: dict[str, Precision] = {"auto": "fp32", "fp32": "fp32", "fp16": "fp16", "int8": "int8"}
BACKENDS = ("auto", "onnxruntime")


def open_backend(bundle: Bundle, name: str = "auto", precision: str = "auto") -> Backend:
    """A backend that has reproduced the bundle's probe."""
    for role, value, choices in (("backend", name, BACKENDS), ("precision", precision, PRECISIONS)):
        if value not in choices:
            raise GroupactError(f"There is no {role} {value!r}. Choose from {', '.join(choices)}.")
    backend = OnnxRuntimeCpu(bundle, PRECISIONS[precision])
    check_probe(backend, bundle)
    return backend
