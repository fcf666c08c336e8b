"""Building TensorRT engines. This needs no torch."""

from pathlib import Path

from ..export.to_tensorrt import build_engines, trtexec_lines
from ..runtime.bundle.reader import Bundle
from ..runtime.bundle.settings import Precision


def build(
    bundle: str | Path, *, precision: Precision = "fp32", arch: str | None = None
) -> list[Path]:
    """Put engines for this machine's GPU, or for `arch`, into the bundle. Returns their files."""
    return build_engines(Bundle(bundle), precision, arch)


def trtexec_commands(bundle: str | Path, *, precision: Precision = "fp32") -> list[str]:
    """The shell commands that build the same engines."""
    return trtexec_lines(Bundle(bundle), precision)
