"""The networks beside the branches. Each is a row here, and a field of `ModelSpec`."""

import logging
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..base.errors import GroupactError
from ..base.threads import kernel_pool
from ..bundle.reader import Bundle
from ..bundle.settings import ModelSpec
from ..frames.frame import Frame
from ..frames.resize import resize
from ..frames.windows import Window
from ..people.detector import Detector, overlaps
from ..people.masks import Segmenter
from .host.backend import HostBackend
from .probe import check_answers, probe_picture
from .protocol import Backend, HostNetwork

log = logging.getLogger(__name__)

SAME_PERSON = 0.7  # IoU


class Auxiliary(NamedTuple):
    wrap: Callable[[HostNetwork, Any], Any]  # its graph and its settings, to what the runtime calls
    summarise: Callable[[Any, Frame], np.ndarray]  # its answer to the probe
    apply: Callable[[Any, Window], Any]  # as the runtime would
    agreement: Callable[[Any, Any, Any], list[float]]  # of two results of `apply`, by its settings


def _detector_summary(detector: Detector, frame: Frame) -> np.ndarray:
    """Means over the candidates, since a detector may list them in any order."""
    found = detector.candidates(frame.pixels)
    return np.append(found.boxes.mean(axis=0), found.scores.mean())


def _people_matched(first: Any, second: Any, settings: Any) -> list[float]:
    """For each person that either is sure of, whether the other finds them."""
    matched: list[float] = []
    for one, other in ((first, second), (second, first)):
        sure = one.boxes[one.scores >= settings.start_score]
        matched += (overlaps(sure, other.boxes).max(axis=1, initial=0) >= SAME_PERSON).tolist()
    return matched


def _segmenter_summary(segmenter: Segmenter, frame: Frame) -> np.ndarray:
    """Each row's mean, from 1 to 2 so that an empty mask has a norm."""
    return 1 + segmenter(frame, np.array([0, 0, *frame.size])).mean(axis=1) / 255


def _segment(segmenter: Segmenter, window: Window) -> np.ndarray:
    assert window.group
    return segmenter(window.key, window.group.box) > 127


def _masks_shared(first: np.ndarray, second: np.ndarray, _settings: Any) -> list[float]:
    either = (first | second).sum()
    return [(first & second).sum() / either] if either else []


AUXILIARIES = {
    "detector": Auxiliary(
        Detector, _detector_summary, lambda one, window: one.detect(window.key), _people_matched
    ),
    "segmenter": Auxiliary(Segmenter, _segmenter_summary, _segment, _masks_shared),
}


def backend_for(backend: Backend, name: str) -> Backend:
    """`backend`, or its twin in the precision that this network has earned for itself."""
    own = backend.auxiliary_backends if isinstance(backend, HostBackend) else {}
    return own.get(name, backend)


def open_auxiliary(backend: Backend, name: str) -> Any:
    settings = getattr(backend.bundle.spec, name)
    return AUXILIARIES[name].wrap(backend.load_auxiliary(name), settings)


def auxiliary_answer(
    name: str, network: HostNetwork, spec: ModelSpec, probe: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    row, settings = AUXILIARIES[name], getattr(spec, name)
    picture = probe_picture(probe, settings.height, settings.width)
    return {name: row.summarise(row.wrap(network, settings), picture)}


def run_auxiliary_probes(backend: Backend, bundle: Bundle) -> dict[str, np.ndarray]:
    answers: dict[str, np.ndarray] = {}
    for name in bundle.spec.auxiliaries:
        answers |= auxiliary_answer(name, backend.load_auxiliary(name), bundle.spec, bundle.probe())
    return answers


class AuxiliaryNetworks:
    """Loads and checks each on first need: they are most of a bundle, and may never be used."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._lock = backend, threading.Lock()
        self._opened: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        with self._lock:
            if name not in self._opened:
                self._opened[name] = self._open(name)
            return self._opened[name]

    def _open(self, name: str) -> Any:
        if (own := backend_for(self._backend, name)) is not self._backend:
            try:
                return _open_checked(own, name)
            except GroupactError as error:
                log.warning("Not using %s for the %s: %s", own.precision, name, error)
        return _open_checked(self._backend, name)


def _open_checked(backend: Backend, name: str) -> Any:
    # Numba takes about as long to start as the network does to load, so both go on at once.
    kernel_pool().submit(resize, np.zeros((1, 1, 3), np.uint8), 1, 1)
    bundle, network = backend.bundle, backend.load_auxiliary(name)
    check_answers(auxiliary_answer(name, network, bundle.spec, bundle.probe()), backend, bundle)
    return AUXILIARIES[name].wrap(network, getattr(bundle.spec, name))
