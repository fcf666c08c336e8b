"""Networks in OpenVINO on the CPU."""

import io
import math
import platform
import sys
from collections.abc import Mapping
from functools import cache, partial
from itertools import chain
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from ...base.cache import cache_folder, digest, recall, remember
from ...base.errors import GroupactError, reason, require
from ...base.threads import core_count
from ...bundle.manifest import Form
from ...bundle.reader import Bundle
from ...bundle.settings import Precision
from ..precision import CPU, form_of
from .backend import HostBackend

CONVERTER = "openvino.tools.ovc"
THREADS = "INFERENCE_NUM_THREADS"
PRODUCTS_PER_THREAD = 4e8  # with fewer, threads spend much of their time waiting for each other


def openvino_is_faster(bundle: Bundle, precision: str) -> bool:
    """On x86, in INT8 and on I3D. On small FP32 networks, ONNX Runtime ties and starts sooner."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    if any(stage.batch > 1 for stage in chain(*bundle.manifest.stages.values())):
        return True
    if precision != "auto" or not (variant := bundle.manifest.variants.get(form_of("int8", CPU))):
        return precision == "int8"
    verdicts = chain(variant.verdicts, *variant.auxiliary_verdicts.values())
    return any(verdict.outcome == "passed" for verdict in verdicts)


@cache
def openvino_core() -> Any:
    # Importing its converter, which `import openvino` tries to do, reports to Intel.
    is_blocked = sys.modules.setdefault(CONVERTER, None) is None  # type: ignore[arg-type]
    try:
        return require("openvino").Core()
    finally:
        if is_blocked:
            sys.modules.pop(CONVERTER, None)


def compile_graph(graph: bytes, checksum: str, **settings: str) -> Any:
    core, folder = openvino_core(), cache_folder("openvino")
    settings |= {
        "INFERENCE_PRECISION_HINT": "f32",  # where it can, it would take BF16 with no gate
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
        "ENABLE_CPU_PINNING": "NO",  # decoding and flow want the same cores
    }
    machine = [
        core.get_property("CPU", one) for one in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    ]
    key = digest(checksum, require("openvino").__version__, repr((machine, core_count(), settings)))
    if (threads := recall(folder, key, "threads")) and (stored := recall(folder, key, "blob")):
        return core.import_model(io.BytesIO(stored), "CPU", settings | {THREADS: threads.decode()})
    reader = require("openvino.frontend").FrontEndManager().load_by_framework("onnx")
    model = reader.convert(reader.load(io.BytesIO(graph)))
    settings[THREADS] = str(_useful_threads(model))
    compiled = core.compile_model(model, "CPU", settings)
    remember(folder, key, "blob", compiled.export_model().getvalue())
    remember(folder, key, "threads", settings[THREADS].encode())
    return compiled


def _useful_threads(model: Any) -> int:
    """A light network gets one thread, and leaves the other cores to the other cameras."""
    products = 0
    for op in model.get_ops():
        if (kind := op.get_type_name()) in ("Convolution", "GroupConvolution", "MatMul"):
            if any(port.get_partial_shape().is_dynamic for port in op.inputs()):
                return core_count()
            values, weights, result = (
                list(one.get_shape()) for one in (*op.inputs(), op.output(0))
            )
            each = values[-1] if kind == "MatMul" else math.prod(weights) // result[1]
            products += each * math.prod(result)
    return min(core_count(), 1 + int(products / PRODUCTS_PER_THREAD))


class OpenVinoNetwork:
    def __init__(self, bundle: Bundle, form: Form, name: str) -> None:
        self._bundle, self._name = bundle, name
        file = bundle.variant(form).graphs[name]
        try:
            self._model = compile_graph(bundle.read(file), bundle.manifest.checksums[file])
        except GroupactError:
            raise
        except Exception as error:  # its errors share no base
            raise GroupactError(f"OpenVINO cannot load {file}: {reason(error)}") from error
        self._inputs = {port.any_name: tuple(port.shape) for port in self._model.inputs}
        self._outputs = [port.any_name for port in self._model.outputs]
        self._idle: SimpleQueue[Any] = SimpleQueue()  # a request serves one thread at a time

    def __call__(self, feed: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        for name, shape in self._inputs.items():
            self._bundle.check_fit(self._name, shape, feed[name].shape if name in feed else None)
        try:
            request = self._idle.get_nowait()
        except Empty:
            request = self._model.create_infer_request()
        outputs = request.infer([feed[name] for name in self._inputs], share_inputs=True)
        self._idle.put(request)
        return dict(zip(self._outputs, outputs.to_tuple(), strict=True))


def openvino_cpu(bundle: Bundle, precision: Precision) -> HostBackend:
    form = form_of(precision, CPU)
    load = partial(OpenVinoNetwork, bundle, form)
    return HostBackend("openvino", load, bundle, precision, form, batched=True)
