"""A calibrated bundle on a whole video, with its cascade and with every branch.

python benchmarks/cascade.py BUNDLE VIDEO [--boxes MOT_FILE]
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import typer

from groupact.cli.tables import print_table
from groupact.export.bundle_writer import draft_bundle
from groupact.runtime import Recognizer
from groupact.runtime.bundle.reader import Bundle
from timing import describe_cpu


def without_cascade(bundle: Bundle, folder: Path) -> Path:
    with draft_bundle(folder) as draft:
        draft.inherit(bundle)
        draft.describe(model=bundle.spec.model_copy(update={"cascade": None}), cascade_verdict=None)
    return folder


def timed_run(folder: Path, video: Path, boxes: Path | None) -> tuple[list, float]:
    recognizer = Recognizer(folder)
    next(recognizer.run(video, boxes=boxes))  # loads the detector
    started = time.perf_counter()
    decisions = list(recognizer.run(video, boxes=boxes))
    return [one for one in decisions if one.activity], time.perf_counter() - started


def main(folder: Path, video: Path, boxes: Path | None = None) -> None:
    if not (cascade := (bundle := Bundle(folder)).spec.cascade):
        raise typer.BadParameter("it has no cascade. `groupact calibrate` looks for one.")
    with tempfile.TemporaryDirectory() as scratch:
        full, slow = timed_run(without_cascade(bundle, Path(scratch, "bundle")), video, boxes)
    served, fast = timed_run(folder, video, boxes)
    found, expected = (np.array([[*d.scores.values()] for d in one]) for one in (served, full))
    asked = np.mean([set(cascade.dear) <= set(one.branches) for one in served])
    print(f"{describe_cpu()}; {len(served)} decisions, {asked:.0%} of them with every branch")
    print(f"Agreement {np.mean(found.argmax(axis=1) == expected.argmax(axis=1)):.1%}")
    print(f"Drift {abs(found - expected).sum(axis=1).mean() / 2:.4f}")
    rows = [
        ("Every branch", f"{slow:.1f}", "1×"),
        ("Cascade", f"{fast:.1f}", f"{slow / fast:.2f}×"),
    ]
    print_table(("", "Seconds", "Speed"), rows)


if __name__ == "__main__":
    typer.run(main)
