"""Starting a backend on a GPU, without whichever feature does not work there."""

import logging
from collections.abc import Callable, Collection

from ...base.errors import GroupactError, reason
from ...bundle.reader import Bundle
from ...bundle.settings import Precision
from ...gpu.cuda import open_cuda
from ..probe import check_input_kernels, check_probe
from .backend import DeviceBackend, LoaderFactory
from .features import ALL_FEATURES, Feature

log = logging.getLogger(__name__)


def start_on_gpu(
    name: str,
    loader: LoaderFactory,
    auxiliary_loader: LoaderFactory | None,
    bundle: Bundle,
    precision: Precision,
) -> DeviceBackend:
    """A backend that has reproduced the probe."""
    device = open_cuda()

    def start(features: Collection[Feature]) -> DeviceBackend:
        backend = DeviceBackend(name, device, bundle, precision, loader, auxiliary_loader, features)
        check_input_kernels(backend, bundle)
        check_probe(backend, bundle)
        return backend

    if not isinstance(cause := _attempt(start, ALL_FEATURES), str):
        return cause
    if isinstance(plainest := _attempt(start, ()), str):  # so no feature is to blame
        raise GroupactError(plainest)
    del plainest  # two may not fit in memory
    for feature in Feature:
        if not isinstance(backend := _attempt(start, ALL_FEATURES - {feature}), str):
            log.warning("Not using %s: %s", feature.value, cause)
            return backend
    log.warning("Not using %s: %s", ", ".join(one.value for one in Feature), cause)
    return start(())


def _attempt(
    start: Callable[[Collection[Feature]], DeviceBackend], features: Collection[Feature]
) -> DeviceBackend | str:
    """The backend, or why it failed. The error itself would keep its GPU memory alive."""
    try:
        return start(features)
    except Exception as error:  # each library has errors of its own
        return reason(error)
