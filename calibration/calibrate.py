"""Adding calibrated graphs to a bundle."""

from pathlib import Path

import onnx

from ..export.bundle_writer import draft_bundle
from ..export.half import LARGEST_HALF, to_half
from ..runtime.backends.onnxruntime_cpu import OnnxRuntimeCpu, run_graphs
from ..runtime.bundle import Bundle
from ..runtime.inputs import HostInputs
from ..runtime.manifest import Form, Variant
from ..runtime.probe import probe_slots, run_detector_probe, run_probe
from ..runtime.progress import track
from ..runtime.resize import resize
from .footage import sample_windows
from .int8 import to_signed, to_unsigned
from .ranges import RangeRecorder, Ranges

FP16_HEADROOM = 8  # footage that was not sampled may go this much further


def calibrate(bundle: Bundle, data: Path, windows: int = 64) -> Bundle:
    """Measure activation ranges on `data`, and write the FP16 and INT8 graphs that fit them."""
    manifest, plain = bundle.manifest, bundle.variant("fp32")
    sources = {
        name: onnx.load_from_string(bundle.read(file)) for name, file in plain.graphs.items()
    }
    ranges, seen = _record(bundle, sources, data, windows)
    with draft_bundle(bundle.folder) as draft:
        draft.inherit(bundle)

        def add(network: str, form: Form, model: onnx.ModelProto) -> str:
            return draft.add(f"{network}.{form}", "onnx", model.SerializeToString())

        half = {n: add(n, "fp16", to_half(m, _too_large(ranges[n]))) for n, m in sources.items()}
        # A head is a small share of the work, so it stays in floating point.
        graphs: dict[Form, dict[str, str]] = {
            "fp16": half,
            "int8": dict(half),
            "uint8": dict(plain.graphs),
        }
        for network in track(
            [name for name in sources if not name.endswith(".head")], "Quantising"
        ):
            graphs["int8"][network] = add(
                network, "int8", to_signed(sources[network], ranges[network])
            )
            graphs["uint8"][network] = add(
                network, "uint8", to_unsigned(sources[network], ranges[network])
            )
        variants = manifest.variants | {
            form: Variant(graphs=files, expected=plain.expected, calibration_windows=seen)
            for form, files in graphs.items()
        }
        trial = draft.describe(bundle.spec, manifest.weights, manifest.probe, variants)
        quantised: tuple[Form, ...] = ("int8", "uint8")
        for form in quantised:
            backend = OnnxRuntimeCpu(trial, "int8", form)
            answers = run_probe(backend, trial)
            if bundle.spec.detector:
                probe = bundle.tensors(manifest.probe)
                answers |= run_detector_probe(backend.open_detector(), probe, bundle.spec.detector)
            expected = draft.add_tensors(f"expected.{form}", answers)
            variants[form] = variants[form].model_copy(update={"expected": expected})
        draft.describe(bundle.spec, manifest.weights, manifest.probe, variants)
    return Bundle(bundle.folder)


def _record(
    bundle: Bundle, sources: dict[str, onnx.ModelProto], data: Path, windows: int
) -> tuple[dict[str, Ranges], int]:
    spec = bundle.spec
    recorders = {network: RangeRecorder(model) for network, model in sources.items()}
    slots = probe_slots(bundle.tensors(bundle.manifest.probe))
    inputs = HostInputs(spec.input, spec.branches)
    seen = 0
    for window in track(sample_windows(data, spec.input, windows), "Measuring ranges", windows):
        for branch, frames in inputs.stage(window).items():
            run_graphs(recorders[f"{branch}.backbone"], recorders[f"{branch}.head"], frames, slots)
        if spec.detector:
            picture = resize(window.key.pixels, spec.detector.height, spec.detector.width)
            recorders["detector"].run(None, {"picture": picture[None]})
        seen += 1
    return {network: recorder.ranges() for network, recorder in recorders.items()}, seen


def _too_large(ranges: Ranges) -> set[str]:
    limit = LARGEST_HALF / FP16_HEADROOM
    return {name for name, (low, high) in ranges.items() if max(-low, high) > limit}
