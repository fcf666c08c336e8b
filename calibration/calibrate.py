"""Adding calibrated graphs to a bundle, each with the gate's verdict on it."""

import logging
import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import onnx

from ..export.bundle_writer import draft_bundle
from ..export.half import LARGEST_HALF, to_half
from ..runtime.backends.auxiliaries import run_auxiliary_probes
from ..runtime.backends.host.backend import HostBackend
from ..runtime.backends.host.onnxruntime import onnxruntime_cpu
from ..runtime.backends.host.sessions import CpuSession
from ..runtime.backends.probe import run_probe
from ..runtime.base.errors import GroupactError
from ..runtime.base.progress import track
from ..runtime.bundle.manifest import Form, Variant, Verdict
from ..runtime.bundle.reader import Bundle
from ..train.data.key_frames import finder_of
from .footage import footage_for_gate, footage_for_ranges
from .gate import Budget, Gate
from .int8 import WEIGHT_BITS, IntegerForm
from .integer_network import IntegerNetwork, integer_networks
from .plot import plot_sensitivity
from .ranges import Method, Ranges
from .recording import record

log = logging.getLogger(__name__)

PLOT = "sensitivity.png"
FP16_HEADROOM = 8  # footage that was not sampled may go this much further
KEPT_SHARES = (0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5)  # of the convolutions; beyond, INT8 gains little
INTEGER_FORMS: tuple[IntegerForm, ...] = ("uint8", "int8")
DEFAULT_BUDGET = Budget()
Layer = tuple[str, str]  # a network, and a node in it


class Fitted(NamedTuple):
    graphs: dict[str, bytes]
    kept: list[str]
    verdict: Verdict


def calibrate(
    bundle: Bundle,
    data: Path,
    windows: int = 64,
    *,
    check_windows: int = 200,
    method: Method = "percentile",
    budget: Budget = DEFAULT_BUDGET,
) -> Bundle:
    """Fit FP16 and INT8 graphs to one part of `data`, and judge them on another."""
    spec, plain = bundle.spec, bundle.variant("fp32")
    graphs = {name: onnx.load_from_string(bundle.read(file)) for name, file in plain.graphs.items()}
    reference = onnxruntime_cpu(bundle, "fp32")
    finder = finder_of(bundle, reference)
    footage = footage_for_ranges(data, spec, windows, finder)
    recording = record(bundle, graphs, footage)
    if not recording.windows:
        raise GroupactError(
            f"{data}: the part that sets the ranges is blank. "
            "Calibrate on footage of people, from the cameras that the bundle will watch."
        )
    gate = Gate(footage_for_gate(data, spec, check_windows, finder), spec, reference, budget)
    unsafe = {name: _too_large(one.extremes()) for name, one in recording.networks.items()}
    halves = {name: to_half(one, unsafe[name]).SerializeToString() for name, one in graphs.items()}
    search = _Search(
        bundle, gate, halves, integer_networks(bundle, graphs, recording, footage, method)
    )
    fitted: dict[Form, Fitted] = {
        "fp16": search.half([f"{n}/{tensor}" for n in unsafe for tensor in sorted(unsafe[n])])
    }
    fitted |= {form: search.integer(form) for form in INTEGER_FORMS}
    with draft_bundle(bundle.folder) as draft:
        draft.inherit(bundle)
        variants = dict(bundle.manifest.variants)
        for form, (contents, kept, verdict) in fitted.items():
            expected = plain.expected
            if form != "fp16":  # the probe is unlike the footage, so INT8 has an answer of its own
                backend = backend_on(bundle, form, contents)
                answers = run_probe(backend, bundle) | run_auxiliary_probes(backend, bundle)
                expected = draft.add_tensors(f"expected.{form}", answers)
            variants[form] = Variant(
                graphs={
                    name: draft.add(f"{name}.{form}", "onnx", one) for name, one in contents.items()
                },
                expected=expected,
                calibration_windows=recording.windows,
                weight_bits=WEIGHT_BITS.get(form, 8),
                kept=tuple(kept),
                verdicts=(verdict,),
            )
        draft.describe(variants=variants)
    plot_sensitivity(
        search.sensitivity, fitted["int8"].kept + fitted["uint8"].kept, bundle.folder / PLOT
    )
    return Bundle(bundle.folder)


def backend_on(bundle: Bundle, form: Form, graphs: Mapping[str, bytes]) -> HostBackend:
    precision = "int8" if form == "uint8" else form
    return HostBackend(
        "onnxruntime",
        lambda name: CpuSession(graphs[name], WEIGHT_BITS.get(form, 8)),
        bundle,
        precision,
        form,
    )


class _Search:
    """Finds the graphs of each form that keep the fewest layers at higher precision."""

    def __init__(
        self,
        bundle: Bundle,
        gate: Gate,
        halves: dict[str, bytes],
        networks: dict[str, IntegerNetwork],
    ) -> None:
        self._bundle, self._gate, self._halves, self._networks = bundle, gate, halves, networks
        self._auxiliaries = bundle.spec.auxiliaries
        self._own = [name for name in networks if name not in self._auxiliaries]
        self.sensitivity = {
            name: networks[name].sensitivity() for name in track(self._own, "Measuring each layer")
        }

    def half(self, kept: list[str]) -> Fitted:
        verdict = self._gate.judge(backend_on(self._bundle, "fp16", self._halves))
        return self._with_auxiliaries("fp16", Fitted(self._halves, kept, verdict))

    def integer(self, form: IntegerForm) -> Fitted:
        trials = list(self._layers_to_keep())
        for kept in trials:
            graphs = {name: self._quantised(name, form, kept) for name in self._own}
            candidate = backend_on(self._bundle, form, graphs)
            if kept is trials[-1] or self._gate.is_promising(candidate):
                verdict = self._gate.judge(candidate)
                if verdict.outcome != "failed":
                    break
            log.info("%s is over the budget with %d layers kept in float.", form, len(kept))
        graphs |= {name: self._quantised(name, form, ()) for name in self._auxiliaries}
        return self._with_auxiliaries(
            form, Fitted(graphs, ["/".join(one) for one in kept], verdict)
        )

    def _layers_to_keep(self) -> Iterator[list[Layer]]:
        layers = [(network, node) for network, nodes in self.sensitivity.items() for node in nodes]
        layers.sort(key=lambda layer: -self.sensitivity[layer[0]][layer[1]])
        for count in sorted({math.ceil(share * len(layers)) for share in KEPT_SHARES}):
            yield layers[:count]

    def _quantised(self, name: str, form: IntegerForm, kept: Collection[Layer]) -> bytes:
        nodes = {node for network, node in kept if network == name}
        return self._networks[name].graph(form, nodes)

    def _with_auxiliaries(self, form: Form, fitted: Fitted) -> Fitted:
        """A detector or segmenter that disagrees with FP32 is kept whole at higher precision."""
        graphs, kept = dict(fitted.graphs), list(fitted.kept)
        for name in self._auxiliaries:
            plain = self._bundle.graph("fp32", name)
            for higher in (self._halves[name], plain) if form == "int8" else (plain,):
                if self._gate.auxiliary_agrees(name, backend_on(self._bundle, form, graphs)):
                    break
                graphs[name] = higher
                kept += [name] if name not in kept else []
        return Fitted(graphs, kept, fitted.verdict)


def _too_large(ranges: Ranges) -> set[str]:
    limit = LARGEST_HALF / FP16_HEADROOM
    return {name for name, (low, high) in ranges.items() if max(-low, high) > limit}
