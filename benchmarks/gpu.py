"""Every GPU check and timing, in under eight minutes, with one report at the end.

python benchmarks/gpu.py [--out gpu-report.md], from a checkout with the gpu, train and dev extras.
`--rehearse` takes a tiny model and a few repeats, to find mistakes before a GPU's time is spent.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import typer

from groupact.runtime.doctor import examine

ROOT = Path(__file__).resolve().parent.parent
TOTAL_SECONDS = 460
BACKENDS = ("torch", "tensorrt", "onnxruntime")
NOT_INSTALLED = 77  # as in gpu_checks.py
PYTEST = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "--tb=short"]


def steps(scratch: str, rehearse: bool) -> dict[str, tuple[list[str], int]]:
    """Each step's command and the most seconds that it may take, the most telling first.

    Each is a process of its own, as a fault on a GPU spoils all that a process does after it.
    """

    def timing(*words: str) -> list[str]:
        script = str(ROOT / "benchmarks/gpu_checks.py")
        return [sys.executable, script, scratch, *words, *["--rehearse"] * rehearse]

    def sanitizer(tool: str) -> list[str]:
        # cuda-bindings looks up functions that a driver may lack, which is no error.
        options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
        return ["compute-sanitizer", *options, *PYTEST, "tests/runtime/gpu"]

    return {
        "pipeline-torch": (timing("pipeline", "torch"), 150),
        "flow": (timing("flow"), 30),
        "head": (timing("head"), 70),
        "tests": ([*PYTEST, "tests/runtime"], 120),
        "pipeline-tensorrt": (timing("pipeline", "tensorrt"), 180),
        "pipeline-onnxruntime": (timing("pipeline", "onnxruntime"), 90),
        "memcheck": (sanitizer("memcheck"), 40),
        "racecheck": (sanitizer("racecheck"), 40),
        "peer": (timing("peer"), 240),
        **{f"streaming-{name}": (timing("streaming", name), 200) for name in BACKENDS},
    }


def attempt(command: list[str], seconds: float) -> tuple[str, str]:
    """The outcome and the output. Figures that were printed before a failure are kept."""
    try:
        process = subprocess.Popen(
            command,
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
    except FileNotFoundError:
        return "not run", f"{command[0]} is not on PATH"
    try:
        output = process.communicate(timeout=max(seconds, 0.1))[0]
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        return "out of time", process.communicate()[0]
    if process.returncode:
        return "not run" if process.returncode == NOT_INSTALLED else "failed", output
    return "not run" if "pytest" in command and " passed" not in output else "passed", output


def main(
    out: Path = Path("gpu-report.md"), only: list[str] | None = None, rehearse: bool = False
) -> None:
    deadline = time.monotonic() + TOTAL_SECONDS
    lines = [
        "# Rehearsal, whose figures mean nothing" if rehearse else "# GPU report",
        "",
        *(f"- {one.subject}: {one.found or one.cause or 'missing'}" for one in examine()),
    ]
    outcomes = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, (command, seconds) in steps(scratch, rehearse).items():
            if only and not name.startswith(tuple(only)):
                continue
            left = deadline - time.monotonic()
            outcome, output = attempt(command, left if only else min(seconds, left))
            outcomes.append(outcome)
            print(f"{name}: {outcome}", flush=True)
            lines += ["", f"## {name}: {outcome}", ""]
            figures = [
                json.loads(line) for line in output.splitlines() if line.startswith('{"figure"')
            ]
            if figures:
                lines += ["| Figure | Measured | Target |", "|---|---|---|"]
                lines += [
                    "| {figure} | {value} {unit} | {target} |".format(**one) for one in figures
                ]
            if outcome != "passed" or not figures or "Not using" in output:
                lines += ["", "```", *output.splitlines()[-40:], "```"]
            out.write_text("\n".join(lines) + "\n", "utf-8")
    print(f"Wrote {out}")
    raise typer.Exit(int(set(outcomes) - {"not run"} != {"passed"}))


if __name__ == "__main__":
    typer.run(main)
