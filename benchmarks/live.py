"""A bundle on a real RTSP server: its lag, how soon it recovers, and how soon it stops.

PYTHONPATH=tests python benchmarks/live.py BUNDLE VIDEO. Needs mediamtx and ffmpeg on PATH. The
video is published as it is, so it should be H.264 with a key frame every second or two.
"""

import signal
import tempfile
import time
from pathlib import Path

import numpy as np
import typer

from servers import free_port, live_run, rtsp_camera
from timing import describe_cpu


def main(bundle: Path, video: Path, decisions: int = 60) -> None:
    port = free_port()
    with tempfile.TemporaryDirectory() as scratch:
        camera = (video, port, Path(scratch), "benchmark", "-c copy")
        source = (f"rtsp://viewer:benchmark@127.0.0.1:{port}/camera", "--bundle", bundle)
        with live_run(*source) as run:
            with rtsp_camera(*camera):
                run.wait_for(decisions)
            steady = run.records[5:decisions]
            time.sleep(5)
            restarted = time.monotonic()
            with rtsp_camera(*camera):
                run.wait_for(1)
            recovery = time.monotonic() - restarted
        with rtsp_camera(*camera), live_run(*source, "--render", Path(scratch, "a.mp4")) as run:
            run.wait_for(10)
            signalled = time.monotonic()
            run.end(signal.SIGTERM)
            stopping = time.monotonic() - signalled
    median, worst = np.percentile([one["latency"] for one in steady], (50, 100))
    print(describe_cpu())
    print(f"{len(steady)} decisions, {sum(one['skipped'] for one in steady)} skipped")
    print(f"Key frame to answer: median {median:.2f} s, worst {worst:.2f} s")
    print(f"Server restart to the next decision: {recovery:.1f} s")
    print(f"SIGTERM to exit, while rendering: {stopping:.1f} s")


if __name__ == "__main__":
    typer.run(main)
