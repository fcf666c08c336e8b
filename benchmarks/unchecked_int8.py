"""Every convolution in INT8, as in the peers. Random weights give the gate nothing to judge."""

from pathlib import Path

from groupact.calibration.footage import divided_footage
from groupact.calibration.forms import Fitted, fp32_graphs, store_forms
from groupact.calibration.integer_network import integer_graphs, integer_networks
from groupact.calibration.recording import record
from groupact.export.scoring import finder_for
from groupact.runtime.backends.precision import CPU
from groupact.runtime.backends.protocol import Backend
from groupact.runtime.backends.selection import open_backend
from groupact.runtime.bundle.manifest import Verdict
from groupact.runtime.bundle.reader import Bundle


def in_int8(bundle: Bundle, footage: Path, backend: str = "cpu") -> Backend:
    """It adds the CPU's form to the bundle."""
    graphs = fp32_graphs(bundle)
    sample, _ = divided_footage([footage], bundle.spec, 1, 0, finder_for(bundle.spec))
    networks = integer_networks(bundle, graphs, record(bundle, graphs, sample), sample, "minmax")
    contents = integer_graphs(bundle, networks, "uint8")
    contents |= {name: networks[name].graph("uint8") for name in bundle.spec.auxiliaries}
    verdict = Verdict(backend=backend, hardware=CPU, outcome="unproven", reason="it was not judged")
    store_forms(bundle, {"uint8": Fitted(contents, [], verdict, {})}, 1)
    return open_backend(Bundle(bundle.folder), backend, "int8", quiet=True)
