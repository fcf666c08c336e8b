"""The error that users are meant to read."""

from importlib import import_module
from typing import Any

EXTRAS = {
    "cpu": ("cv2", "onnxruntime"),
    "gpu": ("cuda", "pycuda"),
    "ray": ("ray",),
    "train": (
        "onnx",
        "onnxscript",
        "timm",
        "tomli",
        "torch",
        "sklearn",
        "matplotlib",
        "torchvision",
        "transformers",
    ),
}


class GroupactError(Exception):
    """Bad input or a missing requirement. The message names the file, the cause and the remedy."""


def missing_package(module: str) -> GroupactError:
    extra = next((extra for extra, modules in EXTRAS.items() if module in modules), "")
    command = f'pip install ".[{extra}]"' if extra else "pip install ."
    return GroupactError(f"{module} is not installed. In groupact's folder, run: {command}")


def require(module: str) -> Any:
    """Import an optional package, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise missing_package(module.partition(".")[0]) from error
