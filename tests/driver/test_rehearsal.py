import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks/gpu.py"
STEPS = ["pipeline-t", "flow", "head", "peer", "streaming-tensorrt"]  # the others run these tests


@pytest.mark.gpu
def test_the_benchmark_gives_every_figure_that_it_can(tmp_path):
    options = ["--rehearse", "--out", tmp_path / "report.md", *(f"--only={one}" for one in STEPS)]
    status = subprocess.run([sys.executable, SCRIPT, *options]).returncode
    report = (tmp_path / "report.md").read_text()
    assert status == 0, report
    assert [line for line in report.splitlines() if line.startswith("## ")] == [
        "## pipeline-torch: not run",
        "## flow: passed",
        "## head: passed",
        "## pipeline-tensorrt: passed",
        "## peer: passed",
        "## streaming-tensorrt: passed",
    ]
    assert "Stand-in driver (no GPU)" in report
    assert "stand-in driver:" not in report
    assert report.count("\n| ") == 5 + 19  # the tables' headers, and the figures
