"""FP16 graphs that cannot overflow on the footage, and the quick verdict that export gives them."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx

from ..export.half import LARGEST_HALF, to_half
from ..runtime.backends.host.onnxruntime import onnxruntime_cpu
from ..runtime.bundle.reader import Bundle
from ..train.data.key_frames import Finder
from .budget import DEFAULT_BUDGET
from .footage import divided_footage
from .forms import Candidates, Fitted, fp32_graphs, store_forms
from .gate import LEAST_WINDOWS, Gate
from .recording import Statistics, record

log = logging.getLogger(__name__)

HEADROOM = 8  # footage that was not sampled may go this much further
# What export can afford. Some windows will show nobody, so it takes more than the gate needs.
RANGE_WINDOWS, CHECK_WINDOWS, PICTURES = 16, LEAST_WINDOWS * 5 // 4, 8


def safe_halves(
    graphs: Mapping[str, onnx.ModelProto], seen: Statistics
) -> tuple[dict[str, bytes], list[str]]:
    """Each network in FP16, and the tensors that stay in FP32."""
    halves, kept = {}, []
    for name, graph in graphs.items():
        extremes = seen.networks[name].extremes().items()
        large = {t for t, (low, high) in extremes if max(-low, high) > LARGEST_HALF / HEADROOM}
        halves[name] = to_half(graph, large).SerializeToString()
        kept += [f"{name}/{tensor}" for tensor in sorted(large)]
    return halves, kept


def fit_half(candidates: Candidates, halves: Mapping[str, bytes], kept: list[str]) -> Fitted:
    chosen, verdicts = candidates.auxiliaries("fp16", lambda name: [halves[name]], candidates.plain)
    graphs, whole = {**halves, **chosen}, [name for name in chosen if name not in verdicts]
    return Fitted(graphs, kept + whole, candidates.judge("fp16", graphs), verdicts)


def judge_half(bundle: Bundle, data: Sequence[Path], finder: Finder | None) -> None:
    """Give a fresh bundle's FP16 a range check and a verdict, from those of `data` that exist."""
    if not (places := [place for place in data if place.exists()]):
        log.info("%s is gone, so FP16 is not judged. `groupact calibrate` judges it.", data[-1])
        return
    ranges, checks = divided_footage(places, bundle.spec, RANGE_WINDOWS, CHECK_WINDOWS, finder)
    graphs = fp32_graphs(bundle)
    seen = record(bundle, graphs, ranges, sparse_windows=PICTURES)
    gate = Gate(checks, bundle.spec, onnxruntime_cpu(bundle, "fp32"), DEFAULT_BUDGET, PICTURES)
    fitted = fit_half(Candidates(bundle, gate), *safe_halves(graphs, seen))
    store_forms(bundle, {"fp16": fitted}, seen.windows)
