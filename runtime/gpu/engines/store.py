"""Where engines are kept. One belongs to a graph, a TensorRT version and a GPU.

A graph's file name holds its precision and checksum, so all of that is in an engine's name.
"""

import logging
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from ...base.cache import cache_folder, recall, remember
from ...bundle.reader import Bundle
from ..device import Device
from .builder import build_engine, failure, load_tensorrt, logger

log = logging.getLogger(__name__)

TRUST_VARIABLE = "GROUPACT_TRUST_ENGINES"


def bundled_engines(bundle: Bundle) -> Path:
    return bundle.folder / "engines"


def trtexec_engine(bundle: Bundle, graph: str) -> Path:
    return bundled_engines(bundle) / f"{Path(graph).stem}.trtexec.engine"


def engine_key(graph: str, target: Device | int) -> str:
    """`target` is a GPU, or the architecture of an engine built ahead of time."""
    return f"{Path(graph).stem}.{_platform(target)}"


def build_for(bundle: Bundle, graph: str, target: Device | int) -> bytes:
    """Build afresh, with the layer timings of earlier builds for the same target."""
    folder, key = cache_folder("engines"), _platform(target)
    engine, timings = build_engine(
        bundle.read(graph),
        str(bundle.folder / graph),
        architecture=target if isinstance(target, int) else None,
        timings=recall(folder, key, "timings") or b"",
    )
    if timings:
        remember(folder, key, "timings", timings)
    return engine


def stored_engines(bundle: Bundle, graph: str, device: Device) -> Iterator[bytes]:
    """The undamaged engines that may suit this device, the cache's first."""
    own, portable = engine_key(graph, device), engine_key(graph, device.architecture)
    yield from filter(None, [recall(cache_folder("engines"), own, "engine")])
    folder = bundled_engines(bundle)
    if os.environ.get(TRUST_VARIABLE) != "1":  # an engine is machine code
        if folder.exists():
            log.info("Passing over %s. Set %s=1 if you built it.", folder, TRUST_VARIABLE)
        return
    yield from filter(None, (recall(folder, key, "engine") for key in (own, portable)))
    if trtexec_engine(bundle, graph).is_file():
        yield trtexec_engine(bundle, graph).read_bytes()


def load_engine(bundle: Bundle, graph: str, device: Device) -> Any:
    for content in stored_engines(bundle, graph, device):
        if (engine := _runtime().deserialize_cuda_engine(content)) is not None:
            logger().errors.clear()  # those of the engines passed over
            return engine
    log.info("Building an engine for %s. This happens once, and can take minutes.", graph)
    content = build_for(bundle, graph, device)
    if (engine := _runtime().deserialize_cuda_engine(content)) is None:
        raise failure(f"{graph}: TensorRT cannot load its own engine")
    remember(cache_folder("engines"), engine_key(graph, device), "engine", content)
    return engine


@cache
def _runtime() -> Any:
    """It must outlive every engine."""
    return load_tensorrt().Runtime(logger())


def _platform(target: Device | int) -> str:
    trt = load_tensorrt()
    gpu = f"sm{target}" if isinstance(target, int) else f"sm{target.architecture}-{target.name}"
    return re.sub(r"[^\w.]+", "-", f"{trt.__name__}-{trt.__version__}.{gpu}")
