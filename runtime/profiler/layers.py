"""The layers that take longest, from the backend's own profiler."""

from ..backends.protocol import Backend
from ..backends.table import kind_of

SHOWN = 10


def slowest_layers(backend: Backend) -> list[dict[str, object]]:
    """For one run of each network. Not every backend reports layers."""
    layer_times = kind_of(backend).layer_times
    times = layer_times(backend) if layer_times else {}
    rows = [(ms, network, layer) for network, one in times.items() for layer, ms in one.items()]
    return [
        {"network": network, "layer": layer, "ms": ms}
        for ms, network, layer in sorted(rows, reverse=True)[:SHOWN]
    ]
