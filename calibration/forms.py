"""Graphs in one numeric form: trying them at the gate, and storing them in the bundle."""

import logging
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

import onnx

from ..export.bundle_writer import draft_bundle
from ..runtime.backends.auxiliaries import run_auxiliary_probes
from ..runtime.backends.host.backend import HostBackend
from ..runtime.backends.host.sessions import CpuSession
from ..runtime.backends.probe import run_probe
from ..runtime.bundle.manifest import Form, Variant, Verdict
from ..runtime.bundle.reader import Bundle
from .gate import REFERENCE, Gate, Versions, agrees
from .int8 import WEIGHT_BITS

log = logging.getLogger(__name__)

Graphs = Mapping[str, bytes]  # by network


class Fitted(NamedTuple):
    graphs: Graphs
    kept: list[str]
    verdict: Verdict
    auxiliary_verdicts: Mapping[str, Verdict]


def fp32_graphs(bundle: Bundle) -> dict[str, onnx.ModelProto]:
    files = bundle.files("fp32")
    return {name: onnx.load_from_string(bundle.read(file)) for name, file in files.items()}


def backend_on(bundle: Bundle, form: Form, graphs: Graphs) -> HostBackend:
    """A graph is loaded when it first runs, since the gate may know its answers already."""

    def load(name: str) -> Any:
        session = cache(lambda: CpuSession(graphs[name], WEIGHT_BITS.get(form, 8)))
        return lambda feed: session()(feed)

    return HostBackend("onnxruntime", load, bundle, "int8" if form == "uint8" else form, form)


class Candidates:
    """Puts graphs through the gate, and runs none twice."""

    def __init__(self, bundle: Bundle, gate: Gate) -> None:
        self.bundle, self._gate = bundle, gate
        self.plain = {name: bundle.graph("fp32", name) for name in bundle.files("fp32")}

    def judge(self, form: Form, graphs: Graphs) -> Verdict:
        return self._gate.judge(backend_on(self.bundle, form, graphs), self._versions(graphs))

    def is_promising(self, form: Form, graphs: Graphs) -> bool:
        candidate = backend_on(self.bundle, form, graphs)
        return self._gate.is_promising(candidate, self._versions(graphs))

    def auxiliaries(
        self, form: Form, tries: Callable[[str], Iterable[bytes]], higher: Graphs
    ) -> tuple[Graphs, dict[str, Verdict]]:
        """For each auxiliary network, the first of its `tries` that agrees with FP32.

        Where none does, it gets no verdict, and its graph in `higher`, taken to be as fast as FP32.
        """
        graphs, verdicts = {}, {}
        for name in self.bundle.spec.auxiliaries:
            for graph in tries(name):
                backend = backend_on(self.bundle, form, {name: graph})
                if agrees(verdict := self._gate.judge_auxiliary(name, backend)):
                    graphs[name], verdicts[name] = graph, verdict
                    break
                log.info("A %s in %s agrees on %.0f%%.", name, form, 100 * verdict.agreement)
            else:
                graphs[name] = higher[name]
                self._gate.takes_reference(name, form)
        return graphs, verdicts

    def _versions(self, graphs: Graphs) -> Versions:
        chains = {b: self.bundle.manifest.networks(b) for b in self.bundle.spec.branches}
        return {
            branch: REFERENCE
            if all(graphs[name] is self.plain[name] for name in chain)
            else tuple(hash(graphs[name]) for name in chain)
            for branch, chain in chains.items()
        }


def store_forms(
    bundle: Bundle, fitted: Mapping[Form, Fitted], windows: int, **changes: Any
) -> None:
    """`changes` are other fields of the manifest."""
    with draft_bundle(bundle.folder) as draft:
        draft.inherit(bundle)
        variants = dict(bundle.manifest.variants)
        for form, (graphs, kept, verdict, auxiliaries) in fitted.items():
            expected = bundle.variant("fp32").expected
            if form != "fp16":  # the probe is unlike the footage, so INT8 has an answer of its own
                backend = backend_on(bundle, form, graphs)
                answers = run_probe(backend, bundle) | run_auxiliary_probes(backend, bundle)
                expected = draft.add_tensors(f"expected.{form}", answers)
            variants[form] = Variant(
                graphs={n: draft.add(f"{n}.{form}", "onnx", one) for n, one in graphs.items()},
                expected=expected,
                calibration_windows=windows,
                weight_bits=WEIGHT_BITS.get(form, 8),
                kept=tuple(kept),
                verdicts=(verdict,),
                auxiliary_verdicts={name: (one,) for name, one in auxiliaries.items()},
            )
        draft.describe(variants=variants, **changes)
