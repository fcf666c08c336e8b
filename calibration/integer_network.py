"""One network's way to INT8: equalise its channels, measure it, round its weights, quantise."""

from collections.abc import Collection, Mapping

import onnx

from ..runtime.bundle.reader import Bundle
from .equalise import equalise
from .footage import Footage
from .int8 import WEIGHT_LEVELS, IntegerForm, to_integer
from .ranges import Method, RangeRecorder
from .recording import Recording, record
from .rounding import round_layers, with_layers
from .sensitivity import Feed, layer_sensitivity


class IntegerNetwork:
    def __init__(self, graph: onnx.ModelProto, seen: RangeRecorder, feeds: list[Feed]) -> None:
        self._graph, self._ranges, self._feeds = graph, seen.ranges(), feeds
        self._rounded = {
            form: round_layers(graph, seen.patches, levels)
            for form, levels in WEIGHT_LEVELS.items()
        }

    def sensitivity(self) -> dict[str, float]:
        return layer_sensitivity(self._graph, self._ranges, self._rounded["uint8"], self._feeds)

    def graph(self, form: IntegerForm, kept: Collection[str] = ()) -> bytes:
        rounded = with_layers(self._graph, self._rounded[form], but=kept)
        return to_integer(rounded, form, self._ranges, kept).SerializeToString()


def integer_networks(
    bundle: Bundle,
    graphs: Mapping[str, onnx.ModelProto],
    first: Recording,
    footage: Footage,
    method: Method,
) -> dict[str, IntegerNetwork]:
    """`first` is a recording of the graphs as they are. The equalised ones need a second."""
    level = {name: equalise(graph, first.networks[name].peaks) for name, graph in graphs.items()}
    _, networks, feeds = record(bundle, level, footage, method)
    return {name: IntegerNetwork(one, networks[name], feeds[name]) for name, one in level.items()}
