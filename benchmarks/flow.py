"""TV-L1 against OpenCV's, in one run. Needs opencv-contrib-python-headless.

python benchmarks/flow.py FOLDER, with PAIR/frame10.png, frame11.png and flow10.flo in it.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import typer

from groupact.cli.tables import print_table
from groupact.runtime.base.errors import require
from groupact.runtime.flow import FlowSettings, flow_planes, tvl1
from timing import describe_cpu, median_ms

cv2 = require("cv2")
Method = Callable[[np.ndarray, np.ndarray], np.ndarray]


def opencv(**settings: float) -> Method:
    return lambda a, b: cv2.optflow.DualTVL1OpticalFlow_create(**settings).calc(a, b, None)


def main(folder: Path) -> None:
    methods: dict[str, Method] = {
        "OpenCV DualTVL1, defaults": opencv(),
        "OpenCV DualTVL1, tuned": opencv(
            scaleStep=0.5,
            warps=3,
            epsilon=0,
            innnerIterations=25,
            outerIterations=1,
            medianFiltering=1,
        ),
        "groupact TV-L1": tvl1,
        "DIS, fast preset": lambda a, b: flow_planes(a, b, FlowSettings(method="dis")).transpose(
            1, 2, 0
        ),
    }
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in methods}
    for file in sorted(folder.glob("*/flow10.flo")):
        pair = [
            cv2.imread(str(file.with_name(f"frame{n}.png")), cv2.IMREAD_GRAYSCALE) for n in (10, 11)
        ]
        truth = cv2.readOpticalFlow(str(file))
        known = (abs(truth) < 1e8).all(axis=-1)
        for name, method in methods.items():
            error = np.linalg.norm((method(*pair) - truth)[known], axis=-1).mean()
            repeats = 1 if name.startswith("OpenCV") else 15
            results[name].append((error, median_ms(partial(method, *pair), repeats, warm_up=0)))
    means = {name: np.mean(rows, axis=0) for name, rows in results.items()}
    slowest = means["OpenCV DualTVL1, defaults"][1]
    print(f"{describe_cpu()}; OpenCV {cv2.__version__}")
    print_table(
        ("Method", "Endpoint error", "ms a pair", "Speed"),
        (
            (name, f"{error:.3f}", f"{ms:.1f}", f"{slowest / ms:.0f}×")
            for name, (error, ms) in means.items()
        ),
    )


if __name__ == "__main__":
    typer.run(main)
