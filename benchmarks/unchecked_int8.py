"""Every convolution in INT8, as in the peers. Random weights give the gate nothing to judge."""

from pathlib import Path

import onnx

from groupact.calibration.calibrate import backend_on
from groupact.calibration.footage import footage_for_ranges
from groupact.calibration.integer_network import integer_networks
from groupact.calibration.recording import record
from groupact.export.scoring import finder_for
from groupact.runtime.backends.protocol import Backend
from groupact.runtime.bundle.reader import Bundle


def in_int8(bundle: Bundle, footage: Path) -> Backend:
    files = bundle.variant("fp32").graphs
    graphs = {name: onnx.load_from_string(bundle.read(file)) for name, file in files.items()}
    sample = footage_for_ranges(footage, bundle.spec, 1, finder_for(bundle.spec))
    networks = integer_networks(bundle, graphs, record(bundle, graphs, sample), sample, "minmax")
    contents = {name: network.graph("uint8") for name, network in networks.items()}
    return backend_on(bundle, "uint8", contents)
