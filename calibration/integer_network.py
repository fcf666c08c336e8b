"""One network's way to INT8: equalise its channels, measure it, round its weights, quantise."""

from collections.abc import Collection, Mapping

import onnx

from ..runtime.base.progress import track
from ..runtime.bundle.reader import Bundle
from .equalise import equalise
from .footage import Footage
from .int8 import WEIGHT_LEVELS, IntegerForm, to_integer
from .ranges import Method, RangeRecorder
from .recording import Statistics, record
from .rounding import round_layers, with_layers
from .sensitivity import Feed, layer_sensitivity


class IntegerNetwork:
    def __init__(self, graph: onnx.ModelProto, seen: RangeRecorder, feeds: list[Feed]) -> None:
        self._graph, self._ranges, self._feeds = graph, seen.ranges(), feeds
        self._latest: tuple[object, bytes] = None, b""
        self._rounded = {
            form: round_layers(graph, seen.patches, levels)
            for form, levels in WEIGHT_LEVELS.items()
        }

    def sensitivity(self) -> dict[str, float]:
        return layer_sensitivity(self._graph, self._ranges, self._rounded["uint8"], self._feeds)

    def graph(self, form: IntegerForm, kept: Collection[str] = ()) -> bytes:
        """The next try often keeps the same layers of this network, and gets the same graph."""
        if (wanted := (form, set(kept))) != self._latest[0]:
            rounded = with_layers(self._graph, self._rounded[form], but=kept)
            self._latest = wanted, to_integer(rounded, form, self._ranges, kept).SerializeToString()
        return self._latest[1]


def integer_networks(
    bundle: Bundle,
    graphs: Mapping[str, onnx.ModelProto],
    first: Statistics,
    footage: Footage,
    method: Method,
) -> dict[str, IntegerNetwork]:
    """`first` was measured on the graphs as they are. The equalised ones need a second pass."""
    level = {name: equalise(graph, first.networks[name].peaks) for name, graph in graphs.items()}
    _, networks, feeds = record(bundle, level, footage, method)
    return {
        name: IntegerNetwork(graph, networks[name], feeds[name])
        for name, graph in track(list(level.items()), "Rounding weights")
    }
