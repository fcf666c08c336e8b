"""How each of the networks beside the branches is exported."""

from collections.abc import Callable
from typing import Any

from ..runtime.bundle.settings import ModelSpec
from .detector import detector_graph
from .segmenter import segmenter_graph

EXPORTERS: dict[str, Callable[[Any], tuple[bytes, Any]]] = {
    "detector": detector_graph,
    "segmenter": segmenter_graph,
}


def auxiliary_graphs(spec: ModelSpec) -> tuple[dict[str, bytes], ModelSpec]:
    """The graphs, and the model with the names and input sizes that they really have."""
    made = {name: EXPORTERS[name](getattr(spec, name)) for name in spec.auxiliaries}
    settings = {name: one for name, (_, one) in made.items()}
    return {name: graph for name, (graph, _) in made.items()}, spec.model_copy(update=settings)
