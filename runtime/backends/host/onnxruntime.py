"""Networks in ONNX Runtime on the CPU."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from ...bundle.manifest import Form
from ...bundle.reader import Bundle
from ...bundle.settings import Precision
from ..precision import CPU, form_of
from ..protocol import HostNetwork
from .backend import HostBackend
from .sessions import CpuSession


def load_network(bundle: Bundle, form: Form, network: str) -> HostNetwork:
    session = CpuSession(bundle.graph(form, network), bundle.variant(form).weight_bits)

    def run(feed: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        for name, shape in session.inputs.items():
            bundle.check_fit(network, shape, feed[name].shape if name in feed else None)
        return session(feed)

    return run


def onnxruntime_cpu(bundle: Bundle, precision: Precision, form: Form | None = None) -> HostBackend:
    chosen: Form = form or form_of(precision, CPU)
    load = partial(load_network, bundle, chosen)
    return HostBackend("onnxruntime", load, bundle, precision, chosen, batched=True)
