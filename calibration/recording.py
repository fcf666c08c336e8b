"""One pass of footage through FP32 graphs, keeping what calibration needs of each."""

import math
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import onnx

from ..runtime.backends.auxiliaries import AUXILIARIES, open_auxiliary
from ..runtime.backends.host.backend import HostBackend
from ..runtime.backends.probe import probe_slots
from ..runtime.base.errors import GroupactError
from ..runtime.base.progress import track
from ..runtime.bundle.reader import Bundle
from .cascade import dear_branches
from .footage import Footage
from .ranges import Method, RangeRecorder
from .sensitivity import Feed

FEEDS_KEPT = 2  # of each network, for the sensitivity of its layers
SPARSE_WINDOWS = 16  # for the large networks, whose every tensor is dear to watch


class Statistics(NamedTuple):
    windows: int
    networks: dict[str, RangeRecorder]
    feeds: dict[str, list[Feed]]


def record(
    bundle: Bundle,
    graphs: Mapping[str, onnx.ModelProto],
    footage: Footage,
    method: Method | None = None,
    sparse_windows: int = SPARSE_WINDOWS,
) -> Statistics:
    """With a `method`, also the histograms and patches that INT8 is fitted to.

    A branch that is not among `graphs` is not run.
    """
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
    anybody = probe_slots(bundle.probe())
    for example in track(footage, "Measuring ranges", len(footage)):
        is_sampled = seen % math.ceil(len(footage) / sparse_windows) == 0
        for branch, frames in example.inputs.items():
            if f"{branch}.head" in graphs and (is_sampled or branch not in dear_branches(spec)):
                backend.run(branch, frames, example.slots if example.slots.mask.any() else anybody)
        for name in spec.auxiliaries if is_sampled else ():
            AUXILIARIES[name].apply(open_auxiliary(backend, name), example.window)
        seen += 1
    if not seen:
        raise GroupactError(
            f"{footage.name}: the part that sets the ranges is blank. "
            "Calibrate on footage of people, from the cameras that the bundle will watch."
        )
    return Statistics(seen, recorders, {name: list(kept.values()) for name, kept in feeds.items()})
