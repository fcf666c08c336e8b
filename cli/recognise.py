"""`groupact run`."""

import logging
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..runtime.errors import GroupactError
from .options import BackendOption, PrecisionOption

log = logging.getLogger(__name__)


def run(
    sources: Annotated[
        list[str], Argument(metavar="SOURCE...", help="Videos or folders of images.")
    ],
    bundle: Annotated[Path, Option(help="A folder that `groupact export` wrote.")],
    boxes: Annotated[Path | None, Option(help="The people's boxes, as a MOT file.")] = None,
    output: Annotated[
        Path | None, Option(help="Write JSON Lines here, not to standard output.")
    ] = None,
    render: Annotated[Path | None, Option(help="Write an annotated MP4.")] = None,
    backend: BackendOption = "auto",
    precision: PrecisionOption = "auto",
    hop: Annotated[
        int | None,
        Option(help="Frames between decisions, at the model's rate. [default: about 3 a second]"),
    ] = None,
    fps: Annotated[float, Option(help="The frame rate of a folder of images.")] = 25.0,
) -> None:
    """Recognise the group's activity, and write one JSON object for each decision."""
    from ..runtime import Recognizer

    if len(sources) > 1:
        raise GroupactError("A boxes file belongs to one source. Run each source with its own.")
    recognizer = Recognizer(bundle, backend=backend, precision=precision, hop=hop)
    chosen = recognizer.backend
    log.info("Running on %s (%s) in %s.", chosen.name, chosen.hardware, chosen.precision)
    started, count = time.perf_counter(), 0
    for decision in recognizer.run(
        sources[0], boxes=boxes, output=output, render=render, frame_rate=fps, progress=True
    ):
        count += 1
        if output is None:
            print(decision.to_json(), flush=True)
    log.info("%d decisions in %.1f s.", count, time.perf_counter() - started)
