"""What this box has, what it lacks, and the command that mends each lack."""

import ctypes
import platform
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from .base.errors import GroupactError, require
from .gpu.cuda import open_cuda
from .gpu.engines.builder import load_tensorrt

JETSON_PIP = 'PATH=/usr/local/cuda/bin:$PATH pip install ".[jetson]"'


class Finding(NamedTuple):
    subject: str
    found: str | None
    remedy: str = ""


def examine(root: Path = Path("/")) -> Iterator[Finding]:
    """`root` is where the system's own files are looked for."""
    is_jetson = (root / "etc/nv_tegra_release").exists()
    yield Finding("groupact", version("groupact"))
    yield Finding("Python", f"{platform.python_version()} on {platform.machine()}")
    if is_jetson:
        yield from _jetson(root)
    gpu_extra = JETSON_PIP if is_jetson else 'pip install ".[gpu]", with the CUDA toolkit on PATH'
    checks: list[tuple[str, Callable[[], str], str, str]] = [
        ("FFmpeg", lambda: require("av").ffmpeg_version_info, "pip install av", ""),
        (
            "OpenCV",
            lambda: require("cv2").__version__,
            "pip install opencv-python-headless",
            "sudo apt install nvidia-opencv",
        ),
        (
            "ONNX Runtime",
            lambda: require("onnxruntime").__version__,
            'pip install ".[cpu]"',
            "pip install onnxruntime",
        ),
        ("PyTorch", lambda: require("torch").__version__, 'pip install ".[train]"', ""),
        (
            "NVIDIA driver",
            _driver,
            "sudo ubuntu-drivers install",
            "sudo apt install nvidia-jetpack",
        ),
        ("PyCUDA", lambda: version("pycuda"), gpu_extra, ""),
        ("NVRTC", _nvrtc, gpu_extra, f"sudo apt install nvidia-cuda && {JETSON_PIP}"),
        ("TensorRT", _tensorrt, 'pip install ".[rtx]"', "sudo apt install python3-libnvinfer"),
        ("GPU", _gpu, "mend the driver, PyCUDA and NVRTC above", ""),
    ]
    found = {}
    for subject, check, remedy, on_jetson in checks:
        found[subject] = _attempt(check)
        yield Finding(subject, found[subject], on_jetson if is_jetson and on_jetson else remedy)
    from .backends.selection import gpu_backends

    usable = [f"{name} (GPU)" for name in gpu_backends()] if found["GPU"] else []
    usable += [
        name
        for name, needs in (("cpu", "ONNX Runtime"), ("torch", "PyTorch"))
        if found[needs] and f"{name} (GPU)" not in usable
    ]
    yield Finding("Backends", ", ".join(usable) or None, 'pip install ".[cpu]"')


def _attempt(check: Callable[[], str]) -> str | None:
    try:
        return str(check())
    except (GroupactError, ImportError, OSError, RuntimeError):
        return None


def _jetson(root: Path) -> Iterator[Finding]:
    model = _attempt(lambda: (root / "proc/device-tree/model").read_text().strip("\0\n"))
    release = re.search(r"R(\d+).*?REVISION: ([\d.]+)", (root / "etc/nv_tegra_release").read_text())
    yield Finding(
        "Jetson",
        f"{model or 'unknown model'}, L4T {'.'.join(release.groups()) if release else 'unknown'}",
    )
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


def _nvrtc() -> str:
    return "{}.{}".format(*require("cuda.bindings.nvrtc").nvrtcVersion()[1:])


def _tensorrt() -> str:
    return f"{load_tensorrt().__name__} {load_tensorrt().__version__}"


def _gpu() -> str:
    return f"{open_cuda().name}, sm{open_cuda().architecture}"
