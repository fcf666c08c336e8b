"""How far a model's scores move when the same footage comes at another frame rate.

python benchmarks/frame_rates.py RUN VIDEO...
"""

import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import typer

from groupact.cli.tables import print_table
from groupact.export.scoring import finder_for
from groupact.runtime.bundle.settings import ModelSpec
from groupact.runtime.sources import open_recording
from groupact.train.checkpoint import load_checkpoint
from groupact.train.data.clips import Clip, KeyFrame, actors_in
from groupact.train.data.key_frames import key_frames_of
from groupact.train.evaluate import Eager, EagerScorer, scores_by_column

RATES = (25, 50, 7)  # the others are held against the first
COLUMNS = ("fused", "flow", "rgb")


def scores_at(
    model: Eager, spec: ModelSpec, video: Path, time: float, found: KeyFrame
) -> dict[str, np.ndarray]:
    """The decision nearest to `time`, with the same people at every rate."""
    key = int(abs(np.array(open_recording(video).times) - time).argmin())
    (window,) = Clip(video, "", "test", "", str(video)).windows([key], spec.input)
    scorer, slots = EagerScorer(model, spec), actors_in(found, window, spec.input).slots
    return scores_by_column(spec, scorer.score(scorer.prepare(window), [slots])[0])


def main(run: Path, videos: list[Path]) -> None:
    model = load_checkpoint(run)
    timed, eager, finder = model.spec, Eager(model), finder_for(model.spec)
    flow = timed.input.flow.model_copy(update={"timed": False})
    untimed = timed.model_copy(update={"input": timed.input.model_copy(update={"flow": flow})})
    moves = defaultdict(list)
    for video in videos:
        (found,) = key_frames_of(Clip(video, "", "test", "", str(video)), 1, finder, timed)
        time = open_recording(video).times[found.key]
        with tempfile.TemporaryDirectory() as folder:
            copies = [Path(folder, f"{rate}.mp4") for rate in RATES]
            for rate, copy in zip(RATES, copies, strict=True):
                coding = ["-vf", f"fps={rate}", "-preset", "veryfast", "-crf", "18"]
                subprocess.run(["ffmpeg", "-v", "error", "-i", video, *coding, copy], check=True)
            for name, spec in (("timed", timed), ("untimed", untimed)):
                first, *others = (scores_at(eager, spec, copy, time, found) for copy in copies)
                for rate, other in zip(RATES[1:], others, strict=True):
                    moves[name, rate].append([abs(other[c] - first[c]).max() for c in COLUMNS])
    rows = [
        (*key, *(f"{one.mean():.3f} ({one.max():.3f})" for one in np.array(found).T))
        for key, found in moves.items()
    ]
    print_table(("Flow", "Frames/s", *(f"{one}: mean (largest)" for one in COLUMNS)), rows)


if __name__ == "__main__":
    typer.run(main)
