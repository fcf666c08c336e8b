"""The kernels' source, compiled for one architecture by NVRTC. It needs no GPU and no toolkit."""

from pathlib import Path
from typing import Any

from ..base.cache import cache_folder, digest, recall, remember
from ..base.errors import GroupactError, reason, require

SOURCES = Path(__file__).parent / "kernels"
PORTABLE = ("common", "picture", "tvl1", "matrix", "head")


def portable_source() -> str:
    """Everything but the PTX intrinsics."""
    return "\n".join((SOURCES / f"{name}.cu").read_text("utf-8") for name in PORTABLE)


def nvrtc_version() -> str:
    try:
        return "{}.{}".format(*require("cuda.bindings.nvrtc").nvrtcVersion()[1:])
    except RuntimeError as error:
        raise GroupactError(
            f"NVRTC, CUDA's compiler library, cannot load ({reason(error)}). Run `groupact doctor`."
        ) from error


def compile_kernels(architecture: int, extra_source: str = "") -> bytes:
    """A cubin. Unlike PTX, it loads on a driver that is older than NVRTC."""
    nvrtc = require("cuda.bindings.nvrtc")
    source = (SOURCES / "intrinsics.cu").read_text("utf-8") + portable_source() + extra_source
    options = [f"--gpu-architecture=sm_{architecture}", "--std=c++17", "--ftz=true"]
    options += ["--prec-div=false", "--prec-sqrt=false"]  # two units in the last place, for speed
    version, folder = nvrtc_version(), cache_folder("kernels")
    key = f"sm{architecture}.{digest(source, version, *options)}"
    if cubin := recall(folder, key, "cubin"):
        return cubin
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"groupact.cu", 0, [], [])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            report = _fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
            raise GroupactError(
                f"NVRTC {version} cannot compile for sm{architecture}. Install one "
                f"that knows this GPU. It said: {report.decode(errors='replace')}"
            )
        cubin = _fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    remember(folder, key, "cubin", cubin)
    return cubin


def _fetch(program: Any, size_of: Any, copy_into: Any) -> bytes:
    content = bytearray(size_of(program)[1])
    copy_into(program, content)
    return bytes(content)
