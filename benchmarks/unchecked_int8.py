"""Every convolution in INT8, as in the peers. Random weights give the gate nothing to judge."""

from pathlib import Path

from groupact.calibration.footage import divided_footage
from groupact.calibration.forms import backend_on, fp32_graphs
from groupact.calibration.integer_network import integer_networks
from groupact.calibration.recording import record
from groupact.export.scoring import finder_for
from groupact.runtime.backends.protocol import Backend
from groupact.runtime.bundle.reader import Bundle


def in_int8(bundle: Bundle, footage: Path) -> Backend:
    graphs = fp32_graphs(bundle)
    sample, _ = divided_footage([footage], bundle.spec, 1, 0, finder_for(bundle.spec))
    networks = integer_networks(bundle, graphs, record(bundle, graphs, sample), sample, "minmax")
    contents = {name: network.graph("uint8") for name, network in networks.items()}
    return backend_on(bundle, "uint8", contents)
