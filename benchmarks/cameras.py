"""What RTSP cameras cost: the processor time of `groupact run`, against decoding alone.

PYTHONPATH=tests python benchmarks/cameras.py VIDEO BUNDLE... [--cameras N]. Needs mediamtx and
ffmpeg on PATH. The video is published as it is, so it should be H.264 with no B-frames.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import typer

from groupact.cli.tables import print_table
from servers import free_port, live_run, rtsp_camera, running
from timing import describe_cpu

WARM_UP = 8  # decisions of each camera
DECODE = """import av, sys
camera = av.open(sys.argv[1], options={"rtsp_transport": "tcp"})
for _ in camera.decode(video=0): pass"""


def cores_used(pid: int, seconds: float) -> float:
    process = psutil.Process(pid)
    process.cpu_percent()
    time.sleep(seconds)
    return process.cpu_percent() / 100


def main(video: Path, bundles: list[Path], cameras: int = 1, seconds: float = 20) -> None:
    port = free_port()
    address = f"rtsp://viewer:benchmark@127.0.0.1:{port}/camera"
    with (
        tempfile.TemporaryDirectory() as scratch,
        rtsp_camera(video, port, Path(scratch), "benchmark", "-c copy"),
    ):
        time.sleep(2)  # until the video is published
        with running(sys.executable, "-c", DECODE, address) as decoder:
            time.sleep(3)
            decoding = cores_used(decoder.pid, seconds)
        rows = [("Decoding alone", f"{decoding:.3f}", "1×", "", "")]
        for bundle in bundles:
            sources = [f"{address}?channel={number}" for number in range(cameras)]
            with live_run(*sources, "--bundle", bundle) as run:
                run.wait_for(WARM_UP * cameras)
                first = len(run.records)
                each = cores_used(run.process.pid, seconds) / cameras
                records = run.records[first:]
            skipped = sum(one["skipped"] for one in records)
            lag = np.percentile([one["latency"] for one in records], 95)
            counts = f"{skipped} of {skipped + len(records)}"
            rows.append(
                (str(bundle), f"{each:.3f}", f"{each / decoding:.1f}×", counts, f"{lag:.2f}")
            )
    print(f"{describe_cpu()}; {cameras} × {video.name}")
    print_table(("", "Cores a camera", "Of decoding", "Skipped", "Lag, p95, s"), rows)


if __name__ == "__main__":
    typer.run(main)
