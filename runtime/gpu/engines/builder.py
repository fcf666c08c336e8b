"""ONNX to engine, on TensorRT 10.3 to 11 or TensorRT-RTX.

Precision is in the graph and the network is strongly typed: the one way that all of them share.
"""

import re
from functools import cache
from importlib.util import find_spec
from typing import Any

from ...base.errors import GroupactError, missing_package, require


@cache
def load_tensorrt() -> Any:
    """Standard TensorRT if it is installed, or else TensorRT-RTX."""
    for module in ("tensorrt", "tensorrt_rtx"):
        if find_spec(module):
            return require(module)
    raise missing_package("tensorrt")


def is_rtx() -> bool:
    return load_tensorrt().__name__ == "tensorrt_rtx"


@cache
def logger() -> Any:
    """TensorRT keeps one logger for the life of the process. This one holds on to the errors."""
    trt = load_tensorrt()

    class ErrorLog(trt.ILogger):  # type: ignore[name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.errors.append(message)

    return ErrorLog()


def failure(what: str) -> GroupactError:
    """TensorRT's calls return only None or False. The cause is what it has logged since."""
    errors = logger().errors
    cause = " ".join(dict.fromkeys(errors)).rstrip(". ") or "it logged no cause"
    errors.clear()
    return GroupactError(f"{what}: {cause}.")


def parse_architecture(name: str) -> int:
    """89 from `sm89`, `sm_89` or `8.9`."""
    match = re.fullmatch(r"(?:sm_?)?(\d\d?)\.?(\d)", name.strip().lower())
    if not match:
        raise GroupactError(f"{name!r} is not a GPU architecture. Give one such as sm89.")
    return int(match[1] + match[2])


def build_engine(
    graph: bytes, name: str, architecture: int | None, timings: bytes
) -> tuple[bytes, bytes]:
    """The engine and the new timing cache. Naming an architecture takes TensorRT-RTX."""
    trt, log = load_tensorrt(), logger()
    if architecture and not is_rtx():
        raise GroupactError(
            "Standard TensorRT builds only for the GPU that it runs on. "
            "Leave out --arch and build on the target machine."
        )
    log.errors.clear()
    try:
        builder = trt.Builder(log)
    except TypeError as error:  # how the bindings report that there is no usable GPU
        raise failure("TensorRT cannot start") from error
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, log)
    if not parser.parse(graph):
        raise GroupactError(f"{name}: TensorRT cannot read this graph: {parser.get_error(0)}")
    config = builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)  # it would round box positions to ten bits
    if is_rtx():  # it times nothing while it builds, so it needs no timing cache
        config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # or it cannot be captured
        config.num_compute_capabilities = 1
        config.set_compute_capability(_compute_capability(architecture), 0)
    else:  # the cache must stay alive until the engine is built
        known = config.create_timing_cache(timings)
        if known is None or not config.set_timing_cache(known, False):
            config.set_timing_cache(known := config.create_timing_cache(b""), False)
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise failure(f"{name}: TensorRT could not build it")
    return bytes(engine), b"" if is_rtx() else bytes(known.serialize())


def _compute_capability(architecture: int | None) -> Any:
    known = load_tensorrt().ComputeCapability.__members__
    name = f"SM{architecture}" if architecture else "CURRENT"
    if name not in known:
        offered = ", ".join(key.lower() for key in known if key.startswith("SM"))
        raise GroupactError(
            f"TensorRT-RTX builds for {offered}, not for sm{architecture}. "
            "For other GPUs, a Jetson's among them, run `groupact build` on the machine itself."
        )
    return known[name]
