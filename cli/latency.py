"""`groupact profile`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from .. import api
from .options import BundleArgument, HopOption, JsonOption
from .tables import print_table

FIGURES = ("p50", "p95", "p99", "max")
TOTALS = {
    "decisions": "Decisions timed",
    "skipped": "Decisions skipped to stay current",
    "decisions_per_second": "Decisions/s, flat out",
    "frames_per_second": "Source frames/s, flat out",
    "cameras": "Such cameras that this machine holds",
    "peak_megabytes": "Peak memory, MB",
    "peak_gpu_megabytes": "Peak GPU memory, MB",
    "mean_watts": "Mean power, W",
    "peak_celsius": "Peak temperature, °C",
}


def profile(
    bundle: BundleArgument,
    source: Annotated[
        str | None, Argument(help="A video or a camera. [default: a 720p test pattern]")
    ] = None,
    boxes: Annotated[Path | None, Option(help="A MOT file, in place of the detector.")] = None,
    backend: Annotated[
        list[str] | None, Option(metavar="NAME", help="Repeat it to compare. [default: auto]")
    ] = None,
    precision: Annotated[
        list[str] | None, Option(metavar="NAME", help="Repeat it to compare. [default: auto]")
    ] = None,
    hop: HopOption = None,
    decisions: Annotated[int, Option(min=1, help="How many to time, after the warm-up.")] = 40,
    trace: Annotated[Path | None, Option(help="Write a trace for Perfetto, as .json.")] = None,
    trtexec: Annotated[
        list[Path] | None, Option(help="Also show this file of `trtexec --exportTimes`.")
    ] = None,
    budget_ms: Annotated[
        float | None, Option(min=0, help="Fail if p99 from frame to answer is longer.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Time each stage of the pipeline, and find how many cameras this machine can hold."""
    report = api.profile(
        bundle,
        source,
        boxes=boxes,
        backend=backend or "auto",
        precision=precision or "auto",
        hop=hop,
        decisions=decisions,
        trace=trace,
        trtexec=trtexec or (),
    )
    runs = report["runs"]
    if as_json:
        print(json.dumps(report))
    else:
        _print_tables(runs, report["trtexec"])
        if trace:
            print(f"Wrote {trace}, which Perfetto opens.")
    late = [
        run for run in runs if budget_ms is not None and run["frame_to_answer"]["p99"] > budget_ms
    ]
    for run in late:
        p99 = run["frame_to_answer"]["p99"]
        print(f"{run['name']}: p99 is {p99:.1f} ms, over {budget_ms:g} ms.", file=sys.stderr)
    if late:
        raise Exit(1)


def _print_tables(runs: list[dict[str, Any]], engines: list[dict[str, Any]]) -> None:
    def print_times(title: str, rows: dict[str, dict[str, float]]) -> None:
        cells = ((name, *(f"{one[key]:.2f}" for key in FIGURES)) for name, one in rows.items())
        print_table((f"{title}, ms", *FIGURES), cells)

    def cell(value: float | None) -> str:
        return "-" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value)

    for run in runs:
        ends = {
            "frame to answer": run["frame_to_answer"],
            "wait for later frames": run["window_wait"],
        }
        print_times(run["name"], run["stages"] | ends)
        if layers := [(one["layer"], one["network"], f"{one['ms']:.2f}") for one in run["layers"]]:
            print_table(("Slowest layers", "Network", "ms"), layers)
    for engine in engines:
        print_times(engine["file"], {key: engine[key] for key in ("compute", "latency")})
    print_table(
        ("", *(run["name"] for run in runs)),
        (
            (label, *(cell(run[key]) for run in runs))
            for key, label in TOTALS.items()
            if any(run[key] is not None for run in runs)
        ),
    )
