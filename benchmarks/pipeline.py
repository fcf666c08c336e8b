"""A whole video through the command line and through the Python interface.

python benchmarks/pipeline.py BUNDLE VIDEO [--boxes MOT_FILE]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import typer

from groupact.cli.tables import print_table
from groupact.runtime import Recognizer
from groupact.runtime.sources import open_recording
from timing import describe_cpu, median_ms


def main(bundle: Path, video: Path, boxes: Path | None = None, precision: str = "auto") -> None:
    frames = sum(1 for _ in open_recording(video).frames())
    recognizer = Recognizer(bundle, precision=precision)
    next(recognizer.run(video, boxes=boxes))  # compiles the kernels if this is their first use
    command = [sys.executable, "-m", "groupact.cli", "run", str(video), "--bundle", str(bundle)]
    command += ["--precision", precision, *(["--boxes", str(boxes)] if boxes else [])]

    def run(render: Path | None = None) -> float:
        return (
            median_ms(lambda: list(recognizer.run(video, boxes=boxes, render=render)), 1, 0) / 1000
        )

    with tempfile.TemporaryDirectory() as scratch:
        seconds = {"Recognizer.run": run(), "with an annotated video": run(Path(scratch, "a.mp4"))}
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        arrivals = np.array([time.perf_counter() - started for _ in process.stdout or ()])
    seconds["groupact run, with start-up"] = time.perf_counter() - started
    print(f"{describe_cpu()}; {recognizer.backend.name} {recognizer.backend.precision}")
    print(f"{frames} frames, {len(arrivals)} decisions, the first after {arrivals[0]:.2f} s")
    print_table(("", "Frames/s"), ((name, f"{frames / s:.0f}") for name, s in seconds.items()))


if __name__ == "__main__":
    typer.run(main)
