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


def timed_command(*arguments: object) -> tuple[float, float]:
    """Seconds to the first decision, and to the end."""
    command = [sys.executable, "-m", "groupact.cli", "run", *map(str, arguments)]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        arrivals = [time.perf_counter() - started for _ in process.stdout or ()]
    return arrivals[0], time.perf_counter() - started


def main(bundle: Path, video: Path, boxes: Path | None = None, precision: str = "auto") -> None:
    options = ["--bundle", bundle, "--precision", precision, *(["--boxes", boxes] if boxes else [])]
    # A median, since the first run on a machine compiles the kernels.
    first, whole = np.median([timed_command(video, *options) for _ in range(3)], axis=0)
    frames = sum(1 for _ in open_recording(video).frames())
    recognizer = Recognizer(bundle, precision=precision)
    next(recognizer.run(video, boxes=boxes))  # loads the detector

    def run(render: Path | None = None) -> float:
        return (
            median_ms(lambda: list(recognizer.run(video, boxes=boxes, render=render)), 1, 0) / 1000
        )

    with tempfile.TemporaryDirectory() as scratch:
        seconds = {"Recognizer.run": run(), "with an annotated video": run(Path(scratch, "a.mp4"))}
    seconds["groupact run, with start-up"] = whole
    print(f"{describe_cpu()}; {recognizer.backend.name} {recognizer.backend.precision}")
    print(f"{frames} frames; the first decision after {first:.2f} s")
    print_table(("", "Frames/s"), ((name, f"{frames / s:.0f}") for name, s in seconds.items()))


if __name__ == "__main__":
    typer.run(main)
