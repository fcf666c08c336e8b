"""Time and peak memory of every command and Python call, on a small input and on ten times as much.

python benchmarks/commands.py [--demo]

A command is one call of `groupact.api`, so its row stands for both. Each runs in a process of its
own, and each size starts with an empty cache.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import typer

from groupact.cli.tables import print_table
from timing import describe_cpu

SCALES = (1, 10)
WATCH_SECONDS = 8
PUSH = """
from groupact.runtime import Recognizer
import av
recognizer = Recognizer("bundle")
for frame in av.open("long.mp4").decode(video=0):
    recognizer.push(frame.to_ndarray(format="rgb24"), frame.time, [[300, 120, 330, 186]])
recognizer.flush()
"""
FLOW = """
from groupact.runtime.flow import tvl1
import numpy as np
picture = np.random.default_rng(0).integers(0, 256, (360, 640 * {scale}), np.uint8)
tvl1(picture, np.roll(picture, 2, axis=1))
"""


class Job(NamedTuple):
    name: str
    small: str  # the input that grows, at its smaller size; empty if none does
    line: str  # the command's arguments, or a program


JOBS = [
    Job("--help", "", "--help"),
    Job("doctor", "", "doctor"),
    Job("inspect", "8 clips", "inspect clips"),
    Job("train", "8 clips", "train clips.csv --recipe recipe.toml --out run"),
    Job("train --from", "4 spans", "train long.csv --from run --out run2"),
    Job("evaluate", "8 clips", "evaluate run clips.csv --split all --predictions scores.csv"),
    Job("crossvalidate", "8 clips", "crossvalidate clips.csv --recipe recipe.toml {folds}"),
    Job("ablate", "8 clips", "ablate clips.csv --recipe recipe.toml {folds}"),
    Job("explain", "8 s of video", "explain run long.mp4 --boxes long.txt --out why.png"),
    Job("export", "8 clips", "export run --out bundle"),
    Job("calibrate", "70 s of video", "calibrate bundle footage"),
    Job("verify", "70 s of video", "verify bundle footage"),
    Job("info", "", "info bundle"),
    Job("build", "", "build bundle --precision fp16 --arch sm89"),
    Job("run", "8 s of video", "run long.mp4 --bundle bundle --boxes long.txt --output a.csv"),
    Job("run --output-dir", "8 clips", "run clips --bundle bundle --boxes clips --output-dir out"),
    Job("evaluate --events", "8 s of video", "evaluate bundle long.csv --events"),
    Job("profile", "4 decisions", "profile bundle long.mp4 --boxes long.txt --decisions {few}"),
    Job("watch", f"1 camera for {WATCH_SECONDS} s", "watch site.toml"),
    Job("alarms", "50 alarms", "alarms store"),
    Job("dataset", "50 alarms", "dataset store --out reviewed"),
    Job("Recognizer.push", "8 s of video", PUSH),
    Job("tvl1", "640×360", FLOW),
]


def measured(job: Job, folder: Path, scale: int) -> list[str]:
    """Seconds, CPU seconds and peak megabytes."""
    line = job.line.format(scale=scale, few=4 * scale, folds="--folds 2 --repeats 1")
    arguments = ["-c", line] if "\n" in line else ["-m", "groupact.cli", *shlex.split(line)]
    started, log = time.perf_counter(), folder / "log.txt"
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | {"GROUPACT_CACHE": str(folder / "cache")},
            stdout=subprocess.DEVNULL,
            stderr=output,
        )
    if job.name == "watch":
        threading.Timer(WATCH_SECONDS, process.terminate).start()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    is_verdict = process.returncode == 1 and "Traceback" not in log.read_text()
    if process.returncode and not is_verdict:
        print(f"{job.name} failed: {log.read_text()[-500:]}", file=sys.stderr)
        return ["failed"] * 3
    seconds = (time.perf_counter() - started, usage.ru_utime + usage.ru_stime)
    return [*(f"{one:.1f}" for one in seconds), f"{usage.ru_maxrss / 1024:.0f}"]


def main(demo: bool = False) -> None:
    jobs = [*JOBS, Job("demo", "", "demo")] if demo else JOBS
    figures: dict[Job, list[list[str]]] = {job: [] for job in jobs}
    for scale in SCALES:
        with tempfile.TemporaryDirectory() as folder:
            # Apart, because a child's peak memory starts at its parent's.
            drawing = Path(__file__).with_name("command_inputs.py")
            subprocess.run([sys.executable, drawing, folder, str(scale)], check=True)
            for job in jobs if scale == 1 else [job for job in jobs if job.small]:
                figures[job].append(measured(job, Path(folder), scale))
                print(f"{job.name} ×{scale}:", *figures[job][-1], file=sys.stderr)
    print(describe_cpu())
    print_table(
        ("Command", "Small input", "Seconds", "CPU seconds", "Peak MB"),
        (
            (job.name, job.small, *map(" → ".join, zip(*runs, strict=True)))
            for job, runs in figures.items()
        ),
    )


if __name__ == "__main__":
    typer.run(main)
