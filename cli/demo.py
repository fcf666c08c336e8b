"""`groupact demo`."""

import logging
import time
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from .. import api
from .tables import command, percent, print_table


def demo(
    out: Annotated[Path, Option(help="The folder for the video and the bundle.")] = Path("demo"),
) -> None:
    """Train, export, calibrate and run a small model on a drawn scene. Nothing is downloaded."""
    started = time.perf_counter()
    logging.getLogger("groupact.train.loop").setLevel(logging.WARNING)
    print("This scene is synthetic. It shows that the tools work, not how well they do on people.")
    rows = [
        (f"{backend} {precision}", decisions, percent(accuracy), f"{latency * 1000:.0f} ms")
        for backend, precision, decisions, accuracy, latency in api.demo(
            out, partial(print, flush=True)
        )
    ]
    print_table(("Backend", "Decisions", "Accuracy", "Median latency"), rows)
    print("Decisions whose window spans a cut between two episodes are not scored.")
    print(f"Done in {time.perf_counter() - started:.0f} s. Watch {out / 'annotated.mp4'}")
    print(
        f"To see it as a camera, with alarms to review, run {command('watch', out / 'site.toml')} "
        "and open http://127.0.0.1:8080"
    )
