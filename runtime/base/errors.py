"""The error that users are meant to read, and the command that installs what is missing."""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

EXTRAS = {
    "cpu": ("cv2", "onnxruntime", "openvino"),
    "gpu": ("cuda", "pycuda"),
    "ray": ("ray",),
    "rtx": ("tensorrt",),
    "train": (
        "onnx",
        "onnxscript",
        "timm",
        "torch",
        "sklearn",
        "matplotlib",
        "torchvision",
        "transformers",
    ),
}
FROM_JETPACK = {"cv2": "nvidia-opencv", "tensorrt": "python3-libnvinfer"}
FIRST_L4T_WITH_CUDA_13 = 38  # JetPack 7


class GroupactError(Exception):
    """Bad input or a missing requirement. The message names the file, the cause and the remedy."""


def reason(error: BaseException) -> str:
    """An error on one line. Another library's is given in its own words, after its type."""
    text = " ".join(str(error).split())
    return text if isinstance(error, GroupactError) else f"{type(error).__name__}: {text}"


def jetson_release(root: Path = Path("/")) -> str | None:
    """The version of L4T, such as "36.4.3", if the system under `root` is a Jetson's."""
    path = root / "etc/nv_tegra_release"
    found = path.exists() and re.search(r"R(\d+).*?REVISION: ([\d.]+)", path.read_text())
    return ".".join(found.groups()) if found else None


def install_command(module: str, root: Path = Path("/")) -> str:
    extra = next((extra for extra, modules in EXTRAS.items() if module in modules), "")
    if (release := jetson_release(root)) is None:
        return f'pip install ".[{extra}]"' if extra else "pip install ."
    if module in FROM_JETPACK:
        return f"sudo apt install {FROM_JETPACK[module]}"
    pins = '"numpy<2"'  # JetPack's OpenCV is built for NumPy 1
    if extra == "gpu":
        is_old = int(release.partition(".")[0]) < FIRST_L4T_WITH_CUDA_13
        pins += ' "cuda-bindings<13"' if is_old else ""
        return f'PATH=/usr/local/cuda/bin:$PATH pip install ".[jetson]" {pins}'
    target = module if extra == "cpu" else f'".[{extra}]"' if extra else "."
    return f"pip install {target} {pins}"


def missing_package(module: str) -> GroupactError:
    command = install_command(module)
    return GroupactError(f"{module} is not installed. In groupact's folder, run: {command}")


def require(module: str) -> Any:
    """Import an optional package, or say how to install it, or why it does not load."""
    try:
        return import_module(module)
    except (ImportError, OSError) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise missing_package(module.partition(".")[0]) from error
        raise GroupactError(
            f"{module} is installed, but cannot load ({reason(error)}). Run `groupact doctor`."
        ) from error
