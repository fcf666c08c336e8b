"""The paper's windowed model on each engine, and groupact's streaming form, in one run.

python benchmarks/peers.py VIDEO [--height 720 --width 1280], with the benchmarks extra.

Weights are random, which changes no time. The last table also needs opencv-contrib-python.
"""

import statistics
import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import typer

from groupact.cli.tables import print_table
from groupact.export.to_onnx import export_bundle
from groupact.runtime import Recognizer
from groupact.runtime.backends.host.inputs import HostInputs
from groupact.runtime.backends.host.onnxruntime import onnxruntime_cpu
from groupact.runtime.backends.probe import probe_slots
from groupact.runtime.backends.protocol import Backend
from groupact.runtime.base.errors import require
from groupact.runtime.bundle.reader import Bundle
from groupact.runtime.frames.resize import to_grey
from groupact.runtime.frames.windows import Windower
from groupact.runtime.sources import open_recording
from groupact.train.checkpoint import Model, untrained_model
from groupact.train.recipe import load_recipe
from peer_engines import eager, on_onnxruntime, on_openvino, plain_export
from timing import describe_cpu, median_ms
from unchecked_int8 import in_int8

HOPS = (2, 4, 10)
EAGER = ("PyTorch eager", "fp32")


def peer_times(model: Model, bundle: Bundle, video: Path, repeats: int) -> Counter[tuple[str, str]]:
    """Milliseconds for all three branches, which no hop changes."""
    window = next(Windower(model.spec.input, 1, 1).cut(open_recording(video).frames()))
    slots = probe_slots(bundle.probe())
    totals: Counter = Counter()
    for name, frames in HostInputs(model.spec.input, model.branches).prepare(window).items():
        feed = {"frames": frames[None], "boxes": slots.boxes[None], "mask": slots.mask[None]}
        totals[EAGER] += median_ms(eager(model.branches[name], feed), repeats)
        graph = plain_export(model.branches[name], feed)
        for peer, load in (("ONNX Runtime", on_onnxruntime), ("OpenVINO", on_openvino)):
            for precision in ("fp32", "int8"):
                totals[peer, precision] += median_ms(load(graph, feed, precision), repeats)
    return totals


def step_ms(backend: Backend, bundle: Bundle, video: Path, hop: int, repeats: int) -> float:
    stream, slots, times = backend.open_scorer(), probe_slots(bundle.probe()), []
    for window in islice(
        Windower(bundle.spec.input, hop, 1).cut(open_recording(video).frames()), 1 + repeats
    ):
        prepared, started = stream.prepare(window), time.perf_counter()
        stream.score(prepared, [slots])
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times[1:])  # the first warms the state up


def pipeline_ms(bundle: Bundle, video: Path, scratch: Path) -> float:
    """From one decision to the next in `Recognizer.run`, decoding and flow included."""
    rows = (f"{n},{k},{20 * k},20,40,90" for n in range(1, 200) for k in range(12))
    (scratch / "boxes.txt").write_text("\n".join(rows))
    recognizer = Recognizer(bundle.folder, backend="cpu", precision="fp32", hop=HOPS[0])
    ends = [
        time.perf_counter() for _ in islice(recognizer.run(video, boxes=scratch / "boxes.txt"), 16)
    ]
    return 1000 * float(np.diff(ends[7:]).mean())  # once the window has left the first frame


def opencv_flow_ms(model: Model, video: Path) -> float:
    """The new fields of one decision."""
    window = next(Windower(model.spec.input, 1, 1).cut(open_recording(video).frames()))
    greys = [to_grey(one) for one in HostInputs(model.spec.input, ["rgb"]).prepare(window)["rgb"]]
    solver = require("cv2").optflow.DualTVL1OpticalFlow.create()
    return median_ms(lambda: [solver.calc(*greys[n : n + 2], None) for n in range(HOPS[0])], 1, 0)


def main(video: Path, height: int = 720, width: int = 1280, repeats: int = 2) -> None:
    changes = {"input": {"height": height, "width": width}, "detector": {"model": "none"}}
    windowed, streaming = (
        untrained_model(load_recipe(n, **changes)) for n in ("volleyball", "volleyball-stream")
    )
    with tempfile.TemporaryDirectory() as scratch:
        bundle = export_bundle(streaming, Path(scratch, "bundle"))
        peers = peer_times(windowed, bundle, video, repeats)
        rows = [(*key, f"{ms:.0f}", "") for key, ms in sorted(peers.items(), key=lambda i: i[0][1])]
        for backend in (onnxruntime_cpu(bundle, "fp32"), in_int8(bundle, video)):
            best = min(ms for (_, precision), ms in peers.items() if precision == backend.precision)
            for hop in HOPS:
                ours = step_ms(backend, bundle, video, hop, repeats)
                rows.append(
                    (
                        f"groupact, hop {hop}",
                        backend.precision,
                        f"{ours:.0f}",
                        f"{best / ours:.2f}×",
                    )
                )
        print(f"{describe_cpu()}; {height}×{width}")
        print_table(("Three branches", "Precision", "ms a decision", "Against the best peer"), rows)
        ours, flow = pipeline_ms(bundle, video, Path(scratch)), opencv_flow_ms(windowed, video)
    stack = peers[EAGER] + flow
    print_table(
        (f"Whole pipeline, hop {HOPS[0]}", "ms a decision", "Speed"),
        [
            ("Eager with OpenCV's TV-L1", f"{stack:.0f}", "1×"),
            ("groupact", f"{ours:.0f}", f"{stack / ours:.1f}×"),
        ],
    )


if __name__ == "__main__":
    typer.run(main)
