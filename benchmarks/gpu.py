"""Every GPU check and timing, in under eight minutes, with one report at the end.

python benchmarks/gpu.py [--out gpu-report.md], from a checkout with the gpu, train and dev extras.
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
PYTEST = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "--tb=short"]


def steps(scratch: str) -> dict[str, tuple[list[str], int]]:
    """Each step's command and the most seconds that it may take, the most telling first."""

    def timing(name: str) -> list[str]:
        return [sys.executable, str(ROOT / "benchmarks/gpu_checks.py"), name, scratch]

    def sanitizer(tool: str) -> list[str]:
        options = ["--tool", tool, "--error-exitcode", "1"]
        return ["compute-sanitizer", *options, *PYTEST, "tests/runtime/gpu/test_kernels.py"]

    return {
        "tests": (PYTEST, 120),
        "flow": (timing("flow"), 30),
        "pipeline": (timing("pipeline"), 180),
        "head": (timing("head"), 70),
        "memcheck": (sanitizer("memcheck"), 40),
        "racecheck": (sanitizer("racecheck"), 40),
        "peer": (timing("peer"), 240),
        "streaming": (timing("streaming"), 300),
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
        return "failed", output
    return "not run" if "pytest" in command and " passed" not in output else "passed", output


def main(out: Path = Path("gpu-report.md"), only: list[str] | None = None) -> None:
    deadline = time.monotonic() + TOTAL_SECONDS
    lines = [
        "# GPU report",
        "",
        *(f"- {one.subject}: {one.found or 'missing'}" for one in examine()),
    ]
    outcomes = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, (command, seconds) in steps(scratch).items():
            if only and name not in only:
                continue
            outcome, output = attempt(command, min(seconds, deadline - time.monotonic()))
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
            if outcome != "passed" or not figures:
                lines += ["", "```", *output.splitlines()[-40:], "```"]
            out.write_text("\n".join(lines) + "\n", "utf-8")
    print(f"Wrote {out}")
    raise typer.Exit(int(set(outcomes) != {"passed"}))


if __name__ == "__main__":
    typer.run(main)
