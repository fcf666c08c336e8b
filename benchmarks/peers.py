"""The paper's windowed model on each engine, and groupact's streaming form, in one run.

python benchmarks/peers.py VIDEO [--height 720 --width 1280], with the benchmarks extra.

Weights are random, which changes no time. `--keep FOLDER` keeps the bundle for the next run.
The last table is left out without opencv-contrib-python.
"""

import math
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
from groupact.runtime.backends.inputs import Steps
from groupact.runtime.backends.probe import probe_slots
from groupact.runtime.backends.protocol import Backend
from groupact.runtime.backends.selection import open_backend
from groupact.runtime.base.errors import require
from groupact.runtime.bundle.inputs import BranchName
from groupact.runtime.bundle.reader import Bundle
from groupact.runtime.frames.resize import to_grey
from groupact.runtime.frames.windows import Windower, default_hop
from groupact.runtime.sources import open_recording
from groupact.train.checkpoint import Model, untrained_model
from groupact.train.recipe import load_recipe
from peer_engines import eager, on_onnxruntime, on_openvino, plain_export
from timing import describe_cpu, median_ms
from unchecked_int8 import in_int8

SHORT_HOP = 2
EAGER = ("PyTorch eager", "fp32")
Prepared = dict[BranchName, Steps]


def peer_times(model: Model, bundle: Bundle, video: Path, repeats: int) -> Counter[tuple[str, str]]:
    """Milliseconds for all three branches, which no hop changes."""
    window = next(Windower(model.spec.input, 1, 1).cut(open_recording(video).frames()))
    slots = probe_slots(bundle.probe())
    totals: Counter = Counter()
    for name, frames in HostInputs(model.spec.input, model.branches).prepare(window).items():
        feed = {"frames": frames[None], "boxes": slots.boxes[None], "mask": slots.mask[None]}
        totals[EAGER] += median_ms(eager(model.branches[name], feed), 1)
        graph = plain_export(model.branches[name], feed)
        for precision in ("fp32", "int8"):  # the slower peers get fewer runs
            totals["ONNX Runtime", precision] += median_ms(
                on_onnxruntime(graph, feed, precision), 1
            )
            totals["OpenVINO", precision] += median_ms(on_openvino(graph, feed, precision), repeats)
    return totals


def prepared_windows(bundle: Bundle, video: Path, hop: int, count: int) -> list[Prepared]:
    """Past those at the start, which repeat the first frame and so have less work."""
    settings, first = bundle.spec.input, math.ceil(bundle.spec.input.before / hop)
    inputs = HostInputs(settings, bundle.spec.branches)
    windows = Windower(settings, hop, 1).cut(open_recording(video).frames())
    return [inputs.steps(one) for one in islice(windows, first, first + count)]


def step_ms(backend: Backend, windows: list[Prepared]) -> float:
    stream, slots, times = backend.open_scorer(), probe_slots(backend.bundle.probe()), []
    for prepared in windows:
        started = time.perf_counter()
        stream.score(prepared, [slots])
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times[1:])  # the first warms the state up


def pipeline_ms(bundle: Bundle, video: Path, scratch: Path) -> float:
    """From one decision to the next in `Recognizer.run`, decoding and flow included."""
    rows = (f"{n},{k},{20 * k},20,40,90" for n in range(1, 200) for k in range(12))
    (scratch / "boxes.txt").write_text("\n".join(rows))
    recognizer = Recognizer(bundle.folder, backend="cpu", precision="fp32", hop=SHORT_HOP)
    ends = [
        time.perf_counter() for _ in islice(recognizer.run(video, boxes=scratch / "boxes.txt"), 16)
    ]
    return 1000 * float(np.diff(ends[7:]).mean())  # once the window has left the first frame


def opencv_flow_ms(model: Model, video: Path) -> float:
    """The new fields of one decision."""
    window = next(Windower(model.spec.input, 1, 1).cut(open_recording(video).frames()))
    greys = [to_grey(one) for one in HostInputs(model.spec.input, ["rgb"]).prepare(window)["rgb"]]
    solver = require("cv2").optflow.DualTVL1OpticalFlow.create()
    return median_ms(lambda: [solver.calc(*greys[n : n + 2], None) for n in range(SHORT_HOP)], 1, 0)


def main(
    video: Path,
    height: int = 720,
    width: int = 1280,
    repeats: int = 5,
    backend: str = "cpu",
    keep: Path | None = None,
) -> None:
    changes = {"input": {"height": height, "width": width}, "detector": {"model": "none"}}
    windowed, streaming = (
        untrained_model(load_recipe(n, **changes)) for n in ("volleyball", "volleyball-stream")
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch, "bundle")
        bundle = Bundle(folder) if folder.exists() else export_bundle(streaming, folder)
        if bundle.spec.input != streaming.spec.input:
            raise typer.BadParameter(f"{folder} was made for another input. Name a new folder.")
        peers = peer_times(windowed, bundle, video, repeats)
        rows = [(*key, f"{ms:.0f}", "") for key, ms in sorted(peers.items(), key=lambda i: i[0][1])]
        hops = default_hop(bundle.spec.input, bundle.manifest.stride), SHORT_HOP
        windows = {hop: prepared_windows(bundle, video, hop, 1 + repeats) for hop in hops}
        for precision in ("fp32", "int8"):
            best = min(ms for key, ms in peers.items() if key[1] == precision)
            if precision == "int8" and "uint8" not in bundle.manifest.variants:
                opened = in_int8(bundle, video, backend)
            else:
                opened = open_backend(bundle, backend, precision, quiet=True)
            for hop in hops:
                ours, name = step_ms(opened, windows[hop]), f"groupact on {opened.name}, hop {hop}"
                rows.append((name, precision, f"{ours:.0f}", f"{best / ours:.2f}×"))
        print(f"{describe_cpu()}; {height}×{width}")
        print_table(("Three branches", "Precision", "ms a decision", "Against the best peer"), rows)
        if not hasattr(require("cv2"), "optflow"):
            return
        ours, flow = pipeline_ms(bundle, video, Path(scratch)), opencv_flow_ms(windowed, video)
    stack = peers[EAGER] + flow
    print_table(
        (f"Whole pipeline, hop {SHORT_HOP}", "ms a decision", "Speed"),
        [
            ("Eager with OpenCV's TV-L1", f"{stack:.0f}", "1×"),
            ("groupact", f"{ours:.0f}", f"{stack / ours:.1f}×"),
        ],
    )


if __name__ == "__main__":
    typer.run(main)
