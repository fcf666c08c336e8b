"""The backends, a row each. Selection, `verify`, `doctor` and the profiler all read this table.

To add one, write its file in `host/` or `device/`, and put its row where `auto` should try it.
"""

from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import Any, NamedTuple

from ..base.errors import require
from ..bundle.manifest import Form
from ..bundle.reader import Bundle
from ..bundle.settings import Precision
from ..gpu.cuda import open_cuda
from ..gpu.engines.builder import load_tensorrt
from .device.onnxruntime import onnxruntime_has_cuda, onnxruntime_loader
from .device.startup import start_on_gpu
from .device.tensorrt import tensorrt_loader
from .host.onnxruntime import onnxruntime_cpu
from .host.openvino import openvino_cpu, openvino_is_faster
from .layers import LayerTimes, onnxruntime_layers, openvino_layers, tensorrt_layers
from .precision import CPU
from .protocol import Backend

FLOATS: dict[Precision, Form] = {"fp16": "fp16", "fp32": "fp32"}


class BackendKind(NamedTuple):
    names: tuple[str, ...]  # for `--backend`; the first is the one that it reports
    on_gpu: bool
    is_installed: Callable[[], object]
    open: Callable[[Bundle, Precision], Backend]  # on a GPU, it checks the probe itself
    forms: Mapping[Precision, Form]  # its precisions, and the graphs that each runs
    layer_times: Callable[[Any], LayerTimes] | None = None
    is_automatic: bool = True
    # Whether it beats the rows below it, for a bundle and the precision that was asked for.
    is_faster: Callable[[Bundle, str], bool] = lambda bundle, precision: True

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def label(self) -> str:
        return f"{self.name} on the {'GPU' if self.on_gpu else 'CPU'}"

    def hardware(self) -> str:
        return open_cuda().name if self.on_gpu else CPU


def _has_tensorrt() -> object:
    return (find_spec("tensorrt") or find_spec("tensorrt_rtx")) and load_tensorrt()


def _has_torch_cuda() -> object:
    return find_spec("torch") and require("torch").cuda.is_available()


def _has_onnxruntime_cuda() -> object:
    return find_spec("onnxruntime") and onnxruntime_has_cuda()


def _tensorrt(bundle: Bundle, precision: Precision) -> Backend:
    load_tensorrt()
    return start_on_gpu("tensorrt", tensorrt_loader, tensorrt_loader, bundle, precision)


def _onnxruntime_gpu(bundle: Bundle, precision: Precision) -> Backend:
    return start_on_gpu("onnxruntime", onnxruntime_loader, onnxruntime_loader, bundle, precision)


def _torch_gpu(bundle: Bundle, precision: Precision) -> Backend:
    from .device.torch import torch_loader

    # A detector or a segmenter is stored only as ONNX.
    auxiliary_loader = onnxruntime_loader if _has_onnxruntime_cuda() else None
    return start_on_gpu("torch", torch_loader, auxiliary_loader, bundle, precision)


def _torch_cpu(bundle: Bundle, precision: Precision) -> Backend:
    require("torch")
    from .host.torch import torch_cpu

    return torch_cpu(bundle, precision)


# In the order in which `auto` tries them. A name means its first row that will do.
BACKENDS = (
    BackendKind(
        names=("tensorrt",),
        on_gpu=True,
        is_installed=_has_tensorrt,
        open=_tensorrt,
        forms={"int8": "int8", **FLOATS},
        layer_times=tensorrt_layers,
    ),
    BackendKind(
        names=("torch",), on_gpu=True, is_installed=_has_torch_cuda, open=_torch_gpu, forms=FLOATS
    ),
    BackendKind(
        names=("onnxruntime",),
        on_gpu=True,
        is_installed=_has_onnxruntime_cuda,
        open=_onnxruntime_gpu,
        forms={"int8": "int8", **FLOATS},
    ),
    BackendKind(
        names=("openvino", "cpu"),
        on_gpu=False,
        is_installed=lambda: find_spec("openvino"),
        open=openvino_cpu,
        forms={"int8": "uint8", **FLOATS},
        layer_times=openvino_layers,
        is_faster=openvino_is_faster,
    ),
    BackendKind(
        names=("onnxruntime", "cpu"),
        on_gpu=False,
        is_installed=lambda: find_spec("onnxruntime"),
        open=onnxruntime_cpu,
        forms={"int8": "uint8", **FLOATS},
        layer_times=onnxruntime_layers,
    ),
    BackendKind(
        names=("torch",),
        on_gpu=False,
        is_installed=lambda: find_spec("torch"),
        open=_torch_cpu,
        forms=FLOATS,
        is_automatic=False,
    ),
)


def kind_of(backend: Backend) -> BackendKind:
    on_gpu = backend.hardware != CPU
    return next(kind for kind in BACKENDS if (kind.name, kind.on_gpu) == (backend.name, on_gpu))
