"""The share of throughput that profiling takes.

python benchmarks/profiling_cost.py BUNDLE VIDEO MOT_FILE
"""

from pathlib import Path

import numpy as np
import typer

from groupact.runtime import Recognizer
from groupact.runtime.base.tracing import recording
from groupact.runtime.profiler.measure import throughput
from groupact.runtime.profiler.sensors import watching
from groupact.runtime.sources import open_recording
from timing import describe_cpu

PAIRS = 7


def main(bundle: Path, video: Path, boxes: Path) -> None:
    load, losses = (Recognizer(bundle), open_recording(video), boxes, 40), []
    for _ in range(PAIRS):
        plain = throughput(*load)
        with watching(), recording():
            losses.append(1 - throughput(*load) / plain)
    print(describe_cpu())
    figures = np.percentile(losses, (50, 0, 100))
    print("Profiling costs {:.1%} of the throughput (from {:.1%} to {:.1%}).".format(*figures))


if __name__ == "__main__":
    typer.run(main)
