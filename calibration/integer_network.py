"""One network's way to INT8: equalise its channels, measure it, round its weights, quantise."""

from collections.abc import Collection, Mapping
from itertools import pairwise

import onnx

from ..runtime.base.progress import track
from ..runtime.bundle.reader import Bundle
from .equalise import equalise
from .footage import Footage
from .int8 import WEIGHT_LEVELS, IntegerForm, to_integer
from .ranges import Method, RangeRecorder, Ranges
from .recording import Statistics, record
from .rounding import round_layers, with_layers
from .sensitivity import Feed, layer_sensitivity
from .state import MADE, READ, with_integer_state

Layer = tuple[str, str]  # a network, and a node in it


class IntegerNetwork:
    def __init__(
        self, graph: onnx.ModelProto, seen: RangeRecorder, feeds: list[Feed], state: Ranges
    ) -> None:
        self._graph, self._ranges, self._feeds, self._state = graph, seen.ranges(), feeds, state
        self._latest: tuple[object, bytes] = None, b""
        self._rounded = {
            form: round_layers(graph, seen.patches, levels)
            for form, levels in WEIGHT_LEVELS.items()
        }

    def sensitivity(self) -> dict[str, float]:
        return layer_sensitivity(self._graph, self._ranges, self._rounded["uint8"], self._feeds)

    def graph(self, form: IntegerForm, kept: Collection[str] = (), products: bool = False) -> bytes:
        """The next try often keeps the same layers of this network, and gets the same graph."""
        if (wanted := (form, set(kept), products)) != self._latest[0]:
            rounded = with_layers(self._graph, self._rounded[form], but=kept)
            integer = to_integer(rounded, form, self._ranges, kept, self._state, products)
            self._latest = wanted, integer.SerializeToString()
        return self._latest[1]


def integer_graphs(
    bundle: Bundle,
    networks: Mapping[str, IntegerNetwork],
    form: IntegerForm,
    kept: Collection[Layer] = (),
) -> dict[str, bytes]:
    """Those of the branches that are among `networks`."""
    graphs: dict[str, bytes] = {}
    for chain in _chains(bundle, networks):
        for name in chain:
            graphs[name] = networks[name].graph(form, {node for one, node in kept if one == name})
        graphs |= with_integer_state(graphs, chain[:-1])
    return graphs


def _chains(bundle: Bundle, names: Collection[str]) -> list[list[str]]:
    chains = map(bundle.manifest.networks, bundle.spec.branches)
    return [chain for chain in chains if chain[0] in names]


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
    state: dict[str, Ranges] = {name: {} for name in level}
    for chain in _chains(bundle, level):
        for maker, reader in pairwise(chain[:-1]):
            if len(level[maker].graph.output) == 1:
                state[maker][MADE] = state[reader][READ] = networks[maker].ranges()[MADE]
    return {
        name: IntegerNetwork(graph, networks[name], feeds[name], state[name])
        for name, graph in track(list(level.items()), "Rounding weights")
    }
