"""Engines built ahead of their first use, and the `trtexec` lines that build the same."""

import shlex
from pathlib import Path

from ..runtime.bundle import Bundle
from ..runtime.engines.builder import build_engine, parse_architecture
from ..runtime.files import whole_file
from ..runtime.progress import track
from ..runtime.settings import Precision


def engine_path(bundle: Bundle, graph: str, target: str) -> Path:
    return bundle.folder / "engines" / f"{Path(graph).stem}.{target}.engine"


def build_engines(bundle: Bundle, precision: Precision, architecture: str | None) -> list[Path]:
    number = parse_architecture(architecture) if architecture else None
    paths = []
    for graph in track(list(bundle.variant(precision).graphs.values()), "Building engines"):
        engine = build_engine(bundle.read(graph), str(bundle.folder / graph), number)
        paths.append(engine_path(bundle, graph, f"sm{number}" if number else "local"))
        with whole_file(paths[-1]) as draft:
            draft.write_bytes(engine)
    return paths


def trtexec_lines(bundle: Bundle, precision: Precision) -> list[str]:
    """Shell commands. Their flags mean the same in TensorRT 10 and 11."""
    commands = [["mkdir", "-p", "--", str(bundle.folder / "engines")]]
    for graph in bundle.variant(precision).graphs.values():
        commands.append([
            "trtexec", f"--onnx={bundle.folder / graph}",
            f"--saveEngine={engine_path(bundle, graph, 'trtexec')}",
            "--stronglyTyped", "--noTF32", "--useCudaGraph", "--noDataTransfers", "--useSpinWait",
        ])  # fmt: skip
    return [shlex.join(command) for command in commands]
