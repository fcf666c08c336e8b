"""Adding calibrated graphs to a bundle, each with the gate's verdict on it."""

import logging
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..runtime.backends.auxiliaries import open_auxiliary
from ..runtime.backends.host.onnxruntime import onnxruntime_cpu
from ..runtime.backends.protocol import Backend
from ..runtime.base.cache import digest
from ..runtime.base.progress import track
from ..runtime.bundle.manifest import Form, Verdict
from ..runtime.bundle.reader import Bundle
from ..train.data.key_frames import Detecting, finder_of
from .budget import CHECK_WINDOWS, DEFAULT_BUDGET, RANGE_WINDOWS, Budget
from .cascade import choose_cascade, dear_branches, ever_stricter
from .footage import Footage, divided_clips, footage_of
from .forms import Candidates, Fitted, Graphs, backend_on, fp32_graphs, store_forms
from .gate import Gate, agrees
from .half import fit_half, safe_halves
from .int8 import IntegerForm
from .integer_network import IntegerNetwork, Layer, integer_graphs, integer_networks
from .plot import plot_sensitivity
from .ranges import Method
from .recording import record

log = logging.getLogger(__name__)

PLOT = "sensitivity.png"
GLANCE = 12  # pictures, to see that an INT8 detector is good enough to give the gate its boxes
KEPT_SHARES = (0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5)  # of the convolutions; beyond, INT8 gains little


def calibrate(
    bundle: Bundle,
    data: Path,
    windows: int = RANGE_WINDOWS,
    *,
    check_windows: int = CHECK_WINDOWS,
    method: Method = "percentile",
    budget: Budget = DEFAULT_BUDGET,
) -> Bundle:
    """Fit a cascade, FP16 and INT8 to one part of `data`, and judge them on another."""
    spec, graphs, reference = bundle.spec, fp32_graphs(bundle), onnxruntime_cpu(bundle, "fp32")
    finder = finder_of(bundle, reference)
    range_clips, check_clips = divided_clips([data], spec, check_windows)
    ranges = footage_of(data, range_clips, spec, windows, finder)
    seen = record(bundle, graphs, ranges)
    dear = {name for branch in dear_branches(spec) for name in bundle.manifest.networks(branch)}
    cheap = {name: graph for name, graph in graphs.items() if name not in dear}
    networks = integer_networks(bundle, cheap, seen, ranges, method)
    if isinstance(finder, Detecting) and any(
        clip.key_frames is None and not clip.boxes for clip in check_clips
    ):
        finder = _integer_finder(networks["detector"], ranges, reference) or finder
    gate = Gate(footage_of(data, check_clips, spec, check_windows, finder), spec, reference, budget)
    cascade_verdict = _fit_cascade(gate, ranges, reference, budget)
    candidates = Candidates(bundle, gate)
    half = fit_half(candidates, *safe_halves(graphs, seen))
    search = _Search(candidates, networks, spec.auxiliaries)
    on_gpu = half.graphs if half.verdict.outcome != "failed" else candidates.plain
    fitted: dict[Form, Fitted] = {
        "fp16": half,
        "uint8": search.fit("uint8", candidates.plain),
        "int8": search.fit("int8", on_gpu),
    }
    store_forms(bundle, fitted, seen.windows, model=gate.spec, cascade_verdict=cascade_verdict)
    plot_sensitivity(
        search.sensitivity, fitted["int8"].kept + fitted["uint8"].kept, bundle.folder / PLOT
    )
    return Bundle(bundle.folder)


def _integer_finder(
    detector: IntegerNetwork, footage: Footage, reference: Backend
) -> Detecting | None:
    """Finding people is a third of the work, and the gate gives both sides the same boxes."""
    bundle, graph = reference.bundle, detector.graph("uint8", products=True)
    backend = backend_on(bundle, "uint8", {"detector": graph})
    glance = Gate(footage, bundle.spec, reference, DEFAULT_BUDGET, pictures=GLANCE)
    if not bundle.spec.detector or not agrees(glance.judge_auxiliary("detector", backend)):
        return None
    return Detecting(
        bundle.spec.detector, digest(graph), partial(open_auxiliary, backend, "detector")
    )


def _fit_cascade(
    gate: Gate, footage: Footage, reference: Backend, budget: Budget
) -> Verdict | None:
    """If thresholds pass, they stay in `gate.spec`, and every precision is judged with them."""
    spec = gate.spec = gate.exact
    if spec.cascade or not 0 < len(dear_branches(spec)) < len(spec.branches):
        return None
    reason = "the cheap branches are seldom as sure as all of them"
    chosen = choose_cascade(spec, gate.reference_logits(footage), budget)
    for cascade in ever_stricter(chosen) if chosen else ():
        gate.spec = spec.model_copy(update={"cascade": cascade})
        verdict = gate.judge(reference)
        if verdict.outcome == "passed" and verdict.milliseconds < verdict.reference_milliseconds:
            return verdict
        gate.spec, reason = spec, verdict.reason or reason
        if verdict.outcome != "failed":
            break
    log.info("There is no cascade, as %s. Every branch will always run.", reason)
    return None


class _Search:
    """Finds the integer graphs that keep the fewest layers at higher precision."""

    def __init__(
        self, candidates: Candidates, networks: dict[str, IntegerNetwork], auxiliaries: list[str]
    ) -> None:
        self._candidates, self._networks = candidates, networks
        self._own = [name for name in networks if name not in auxiliaries]
        self.sensitivity = {
            name: networks[name].sensitivity() for name in track(self._own, "Measuring each layer")
        }

    def fit(self, form: IntegerForm, higher: Graphs) -> Fitted:
        """`higher` has the graphs for the networks that stay in floating point."""
        candidates = self._candidates
        # On a CPU, INT8 products save a third of DETR's time. TensorRT does them in FP16.
        ways = [True, False] if form == "uint8" else [False]
        auxiliaries, verdicts = candidates.auxiliaries(
            form, lambda name: (self._networks[name].graph(form, products=w) for w in ways), higher
        )
        whole = [name for name in auxiliaries if name not in verdicts]
        floats = {**higher, **auxiliaries}
        whole += [name for name in higher if name not in self._networks]
        trials = list(self._layers_to_keep())
        for kept in trials:
            graphs = floats | integer_graphs(candidates.bundle, self._networks, form, kept)
            if kept is trials[-1] or candidates.is_promising(form, graphs):
                verdict = candidates.judge(form, graphs)
                if verdict.outcome != "failed":
                    break
            log.info("%s is over the budget with %d layers kept in float.", form, len(kept))
        if verdict.outcome == "failed" and verdicts:
            # A detector is most of a camera's cost, and need not share the branches' fate.
            log.info("%s keeps the branches in float, since %s.", form, verdict.reason)
            return Fitted(floats, [*self._own, *whole], candidates.judge(form, floats), verdicts)
        return Fitted(graphs, [*map("/".join, kept), *whole], verdict, verdicts)

    def _layers_to_keep(self) -> Iterator[list[Layer]]:
        layers = [(network, node) for network, nodes in self.sensitivity.items() for node in nodes]
        layers.sort(key=lambda layer: -self.sensitivity[layer[0]][layer[1]])
        for count in sorted({math.ceil(share * len(layers)) for share in KEPT_SHARES}):
            yield layers[:count]
