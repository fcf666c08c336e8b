"""A checkpoint or a bundle, ready to be scored."""

from pathlib import Path
from typing import NamedTuple

from ..runtime.backends.protocol import Scorer
from ..runtime.backends.selection import open_backend
from ..runtime.base.errors import GroupactError
from ..runtime.bundle.manifest import MANIFEST
from ..runtime.bundle.reader import Bundle
from ..runtime.bundle.settings import ModelSpec, SegmenterSettings
from ..train.checkpoint import load_checkpoint
from ..train.data.key_frames import Finder, choose_finder, finder_of
from ..train.data.masking import Masking
from ..train.evaluate import Eager
from .detector import detecting
from .segmenter import cpu_segmenter, segmenter_graph, segmenter_version


def finder_for(spec: ModelSpec) -> Finder | None:
    """What gives unlabelled clips their people, or groups their masks, before there is a bundle."""

    def masking(settings: SegmenterSettings) -> Masking:
        version = segmenter_version(settings)
        return Masking(spec, version, lambda: cpu_segmenter(*segmenter_graph(settings)))

    return choose_finder(spec, detecting, masking)


class Opened(NamedTuple):
    scorer: Scorer
    spec: ModelSpec
    finder: Finder | None
    precision: str


def open_for_scoring(folder: Path, backend: str, precision: str) -> Opened:
    if not (folder / MANIFEST).exists():
        if (backend, precision) != ("auto", "auto"):
            raise GroupactError(
                f"{folder}: only a bundle has a backend and a precision. Export it first."
            )
        model = load_checkpoint(folder)
        return Opened(Eager(model).open_scorer(), model.spec, finder_for(model.spec), "fp32")
    bundle = Bundle(folder)
    chosen = open_backend(bundle, backend, precision)
    return Opened(chosen.open_scorer(), bundle.spec, finder_of(bundle, chosen), chosen.precision)
