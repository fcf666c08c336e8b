"""One pass of footage through FP32 graphs, keeping what calibration needs of each."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import onnx

from ..runtime.backends.auxiliaries import AUXILIARIES, open_auxiliary
from ..runtime.backends.host.backend import HostBackend
from ..runtime.backends.host.inputs import HostInputs
from ..runtime.backends.probe import probe_slots
from ..runtime.base.progress import track
from ..runtime.bundle.reader import Bundle
from .footage import Footage
from .ranges import Method, RangeRecorder
from .sensitivity import Feed

FEEDS_KEPT = 2  # of each network, for the sensitivity of its layers


class Recording(NamedTuple):
    windows: int
    networks: dict[str, RangeRecorder]
    feeds: dict[str, list[Feed]]


def record(
    bundle: Bundle,
    graphs: Mapping[str, onnx.ModelProto],
    footage: Footage,
    method: Method | None = None,
) -> Recording:
    """With a `method`, also the histograms and patches that INT8 is fitted to."""
    spec, seen = bundle.spec, 0
    recorders = {
        network: RangeRecorder(graph, method or "minmax", patches=bool(method))
        for network, graph in graphs.items()
    }
    feeds: dict[str, dict[int, Feed]] = {network: {} for network in graphs}

    def run(network: str, feed: Feed) -> dict[str, np.ndarray]:
        feeds[network].setdefault(seen * FEEDS_KEPT // len(footage), feed)
        return recorders[network](feed)

    backend = HostBackend("onnxruntime", lambda name: partial(run, name), bundle, "fp32", "fp32")
    inputs, anybody = HostInputs(spec.input, spec.branches), probe_slots(bundle.probe())
    for window, slots, *_ in track(footage, "Measuring ranges", len(footage)):
        for branch, frames in inputs.prepare(window).items():
            backend.run(branch, frames, slots if slots.mask.any() else anybody)
        for name in spec.auxiliaries:
            AUXILIARIES[name].apply(open_auxiliary(backend, name), window)
        seen += 1
    return Recording(seen, recorders, {name: list(kept.values()) for name, kept in feeds.items()})
