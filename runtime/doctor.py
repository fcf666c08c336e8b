"""What this machine has, what it lacks and why, and the command that mends each lack."""

import ctypes
import platform
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from .base.errors import GroupactError, install_command, jetson_release, reason, require
from .gpu.compiler import nvrtc_version
from .gpu.cuda import open_cuda
from .gpu.engines.builder import load_tensorrt


class Finding(NamedTuple):
    subject: str
    found: str | None
    remedy: str = ""
    cause: str = ""  # of a failure in what is installed


def examine(root: Path = Path("/")) -> Iterator[Finding]:
    """`root` is where the system's own files are looked for."""
    yield Finding("groupact", version("groupact"))
    yield Finding("Python", f"{platform.python_version()} on {platform.machine()}")
    if release := jetson_release(root):
        yield from _jetson(root, release)

    def package(subject: str, check: Callable[[], str], *modules: str) -> Finding:
        remedy = install_command(modules[0], root)
        if not any(map(find_spec, modules)):
            return Finding(subject, None, remedy)
        return _attempt(subject, check, remedy)

    yield package("FFmpeg", lambda: require("av").ffmpeg_version_info, "av")
    yield package("OpenCV", lambda: require("cv2").__version__, "cv2")
    yield package("ONNX Runtime", lambda: require("onnxruntime").__version__, "onnxruntime")
    yield package("PyTorch", lambda: require("torch").__version__, "torch")
    remedy = "sudo apt install nvidia-jetpack" if release else "sudo ubuntu-drivers install"
    needs = [
        _attempt("NVIDIA driver", _driver, remedy),
        package("PyCUDA", _pycuda, "pycuda"),
        package("NVRTC", nvrtc_version, "cuda"),
    ]
    yield from needs
    yield package("TensorRT", _tensorrt, "tensorrt", "tensorrt_rtx")
    if lacking := [one.subject for one in needs if not one.found]:
        gpu = Finding("GPU", None, f"mend {' and '.join(lacking)} above")
    else:
        gpu = _attempt("GPU", _gpu, "")
    yield gpu
    yield Finding("Backends", _backends(bool(gpu.found)), install_command("onnxruntime", root))


def _attempt(subject: str, check: Callable[[], object], remedy: str) -> Finding:
    try:
        return Finding(subject, str(check()), remedy)
    except Exception as error:  # each library has errors of its own
        return Finding(subject, None, remedy, reason(error).removesuffix(" Run `groupact doctor`."))


def _backends(has_gpu: bool) -> str | None:
    """By the names that `--backend` takes, in the order that `auto` tries them."""
    from .backends.table import BACKENDS

    usable: dict[str, str] = {}
    for kind in BACKENDS:
        with suppress(GroupactError):  # it cannot load, as a line above says
            if (has_gpu or not kind.on_gpu) and kind.is_installed():
                usable.setdefault(kind.names[-1], kind.names[-1] + " (GPU)" * kind.on_gpu)
    return ", ".join(usable.values()) or None


def _jetson(root: Path, release: str) -> Iterator[Finding]:
    path = root / "proc/device-tree/model"
    model = path.read_text().strip("\0\n") if path.exists() else "unknown model"
    yield Finding("Jetson", f"{model}, L4T {release}")
    mode = re.search(r"Power Mode: *(\S+)", _output("nvpmodel", "-q"))
    advice = (
        "" if not mode or "MAXN" in mode[1] else " (`sudo nvpmodel -p --verbose` lists faster ones)"
    )
    yield Finding("Power mode", mode[1] + advice if mode else None, "sudo nvpmodel -q")


def _output(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def _driver() -> str:
    library, number = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    library.cuDriverGetVersion(ctypes.byref(number))
    return f"for CUDA {number.value // 1000}.{number.value % 1000 // 10}"


def _pycuda() -> str:
    require("pycuda.driver")
    return version("pycuda")


def _tensorrt() -> str:
    return f"{load_tensorrt().__name__} {load_tensorrt().__version__}"


def _gpu() -> str:
    return f"{open_cuda().name}, sm{open_cuda().architecture}"
