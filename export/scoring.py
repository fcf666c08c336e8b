"""A checkpoint or a bundle, ready to be scored."""

from pathlib import Path

from ..runtime.backends.protocol import Stream
from ..runtime.backends.selection import open_backend
from ..runtime.bundle import Bundle
from ..runtime.errors import GroupactError
from ..runtime.manifest import MANIFEST
from ..runtime.settings import ModelSpec
from ..train.checkpoint import load_checkpoint
from ..train.data.moments import Finder, finder_of
from ..train.evaluate import Eager
from .detector import detecting


def open_for_scoring(
    folder: Path, backend: str, precision: str
) -> tuple[Stream, ModelSpec, Finder | None]:
    if not (folder / MANIFEST).exists():
        if (backend, precision) != ("auto", "auto"):
            raise GroupactError(
                f"{folder}: only a bundle has a backend and a precision. Export it first."
            )
        model = load_checkpoint(folder)
        return Eager(model).open_stream(), model.spec, detecting(model.spec.detector)
    bundle = Bundle(folder)
    chosen = open_backend(bundle, backend, precision)
    return chosen.open_stream(), bundle.spec, finder_of(bundle, chosen)
