"""Time and peak memory of the commands, and how `run` scales with the length of a video.

python benchmarks/commands.py RUN VIDEO MOT_FILE
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import typer

from groupact.cli.tables import print_table
from groupact.runtime import Recognizer
from groupact.runtime.base.tracing import recording
from groupact.runtime.profiler.measure import throughput
from groupact.runtime.profiler.sensors import watching
from groupact.runtime.sources import open_recording
from timing import describe_cpu

ROUNDS = 7


def timed(*arguments: object) -> tuple[str, str]:
    command = [sys.executable, "-m", "groupact.cli", *map(str, arguments)]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = "failed" if status else f"{time.perf_counter() - started:.2f}"
    return seconds, f"{usage.ru_maxrss / 1024:.0f}"


def repeated(video: Path, boxes: Path, times: int, folder: Path) -> list[object]:
    longer, table = folder / "longer.mp4", np.loadtxt(boxes, delimiter=",", usecols=range(6))
    command = [
        "ffmpeg",
        "-v",
        "error",
        "-stream_loop",
        str(times - 1),
        "-i",
        video,
        "-c",
        "copy",
        longer,
    ]
    subprocess.run([*map(str, command)], check=True)
    shift = np.eye(6)[0] * len(open_recording(video).times)
    np.savetxt(
        folder / "longer.txt", np.vstack([table + n * shift for n in range(times)]), "%g", ","
    )
    return [longer, "--boxes", folder / "longer.txt"]


def profiling_cost(bundle: Path, video: Path, boxes: Path) -> list[float]:
    """The share of throughput that is lost in each pair of runs."""
    load, losses = (Recognizer(bundle), open_recording(video), boxes, 40), []
    for _ in range(ROUNDS):
        plain = throughput(*load)
        with watching(), recording():
            losses.append(1 - throughput(*load) / plain)
    return losses


def main(run: Path, video: Path, boxes: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, "bundle")
        rows = [("--help", *timed("--help")), ("export", *timed("export", run, "--out", bundle))]
        rows.append(("run", *timed("run", video, "--boxes", boxes, "--bundle", bundle)))
        longer = repeated(video, boxes, 10, Path(scratch))
        rows.append(("run, ten times the video", *timed("run", *longer, "--bundle", bundle)))
        losses = np.percentile(profiling_cost(bundle, video, boxes), (50, 0, 100))
        rows.append(("calibrate", *timed("calibrate", bundle, video)))
    print(describe_cpu())
    print_table(("Command", "Seconds", "Peak MB"), rows)
    print("Profiling costs {:.1%} of the throughput (from {:.1%} to {:.1%}).".format(*losses))


if __name__ == "__main__":
    typer.run(main)
