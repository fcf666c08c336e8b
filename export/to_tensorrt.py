"""Engines built ahead of their first use, and the `trtexec` lines that build the same."""

import shlex
from contextlib import nullcontext
from pathlib import Path

from ..runtime.base.cache import cache_folder, remember, store
from ..runtime.base.errors import GroupactError
from ..runtime.base.progress import track
from ..runtime.bundle.reader import Bundle
from ..runtime.bundle.settings import Precision
from ..runtime.gpu.cuda import open_cuda
from ..runtime.gpu.device import Device
from ..runtime.gpu.engines.builder import parse_architecture
from ..runtime.gpu.engines.store import build_for, bundled_engines, engine_key, trtexec_engine


def build_engines(bundle: Bundle, precision: Precision, architecture: str | None) -> list[Path]:
    """Put an engine for each graph in the bundle: for `architecture`, or for this machine's GPU."""
    graphs = list(bundle.files(precision).values())
    target: Device | int = parse_architecture(architecture) if architecture else _own_gpu()
    paths = []
    with nullcontext() if isinstance(target, int) else target.active():
        for graph in track(graphs, "Building engines"):
            key, engine = engine_key(graph, target), build_for(bundle, graph, target)
            paths.append(store(bundled_engines(bundle), key, "engine", engine))
            if not architecture:  # what this machine built, it may load unasked
                remember(cache_folder("engines"), key, "engine", engine)
    return paths


def trtexec_lines(bundle: Bundle, precision: Precision) -> list[str]:
    """Shell commands. Their flags mean the same in TensorRT 10 and 11."""
    commands = [["mkdir", "-p", "--", str(bundled_engines(bundle))]]
    for graph in bundle.files(precision).values():
        commands.append([
            "trtexec", f"--onnx={bundle.folder / graph}",
            f"--saveEngine={trtexec_engine(bundle, graph)}",
            "--stronglyTyped", "--noTF32", "--useCudaGraph", "--noDataTransfers", "--useSpinWait",
        ])  # fmt: skip
    return [shlex.join(command) for command in commands]


def _own_gpu() -> Device:
    try:
        return open_cuda()
    except GroupactError as error:
        raise GroupactError(
            f"To build with no GPU, name the target, as in --arch sm89. For this machine: {error}"
        ) from error
