"""`groupact run`."""

import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..runtime.base.errors import GroupactError
from .options import BackendOption, HopOption, PrecisionOption

log = logging.getLogger(__name__)

DEFAULT_PORT = 8080


def run(
    sources: Annotated[
        list[str],
        Argument(
            metavar="SOURCE...",
            help="Videos, photos, folders, camera numbers, URLs or GStreamer pipelines.",
        ),
    ],
    bundle: Annotated[
        Path | None, Option(help="A folder from `groupact export`, or `starter`. [required]")
    ] = None,
    boxes: Annotated[
        Path | None, Option(help="The people's or groups' boxes. [default: detect them]")
    ] = None,
    output: Annotated[
        Path | None, Option(help="Write decisions to this .jsonl or .csv file.")
    ] = None,
    output_dir: Annotated[
        Path | None, Option(help="Write a file for each recording, and skip those that have one.")
    ] = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="With --output-dir, use this Ray cluster.")
    ] = None,
    render: Annotated[
        Path | None, Option(help="Write an annotated MP4, or for photos a picture or a folder.")
    ] = None,
    events: Annotated[Path | None, Option(help="Write events to this .jsonl or .csv file.")] = None,
    mqtt: Annotated[
        str | None, Option(metavar="URL", help="Publish to mqtt://HOST[:PORT][/TOPIC].")
    ] = None,
    serve: Annotated[
        bool, Option("--serve", help="Show a live page, /metrics and /healthz.")
    ] = False,
    listen: Annotated[
        str | None, Option(metavar="[HOST:]PORT", help="Where to serve. [default: 127.0.0.1:8080]")
    ] = None,
    stay: Annotated[
        bool, Option("--stay", help="Serve, and keep the page open after the last recording.")
    ] = False,
    region: Annotated[
        list[str] | None,
        Option(metavar='"X,Y X,Y ..."', help="The region of play: two corners or a polygon."),
    ] = None,
    zone: Annotated[
        list[str] | None,
        Option(metavar="NAME=POLYGON", help="An area with its own decisions. Repeat it for more."),
    ] = None,
    backend: BackendOption = "auto",
    precision: PrecisionOption = "auto",
    hop: HopOption = None,
    fps: Annotated[
        float | None,
        Option(help="The frame rate of images [default: 25], or of raw H.264 or H.265."),
    ] = None,
) -> None:
    """Recognise the group's activity, and write one JSON object for each decision."""
    from ..runtime import Recognizer, run_archive
    from ..runtime.people.region import parse_zones
    from ..runtime.sources import open_sources

    if region and len(region) > 1:
        raise GroupactError("--region is given twice. For several areas, use --zone NAME=POLYGON.")
    options: dict[str, Any] = {"backend": backend, "precision": precision, "hop": hop}
    options |= {"region": region[0] if region else None, "zones": parse_zones(zone or ())}
    if output_dir or ray:
        if not output_dir or any((output, render, events, mqtt, serve, listen, stay)):
            raise GroupactError("An archive is written to --output-dir, and to no other output.")
        done, skipped, failures = run_archive(
            sources, output_dir, bundle, boxes=boxes, ray=ray, frame_rate=fps, **options
        )
        log.info("%d recordings done, and %d were finished already.", done, skipped)
        log.info("Their decisions are in %s.", output_dir)
        if failures:
            raise GroupactError(f"{len(failures)} failed. The first: {failures[0]}")
        return
    # Opened first, so that a typo shows before a model is loaded, or even downloaded.
    # A KeyboardInterrupt can get lost while PyAV opens a file, and nothing is written yet.
    usual = signal.signal(signal.SIGINT, lambda number, _: os._exit(128 + number))
    try:
        opened = open_sources(sources, fps)
    finally:
        signal.signal(signal.SIGINT, usual)
    recognizer = Recognizer(bundle, **options)
    chosen = recognizer.backend
    log.info("Running on %s (%s) in %s.", chosen.name, chosen.hardware, chosen.precision)
    decisions = recognizer.run(
        *opened,
        boxes=boxes,
        output=output,
        events=events,
        render=render,
        mqtt=mqtt,
        serve=listen or (DEFAULT_PORT if serve or stay else None),
        stay=stay,
        progress=True,
    )
    started, seconds, count, skipped = time.perf_counter(), 0.0, 0, 0
    is_live = all(source.is_live for source in opened)
    with ending_on_signal(recognizer.stop, lambda: is_live or recognizer.has_stayed):
        for decision in decisions:
            count, skipped = count + 1, skipped + decision.skipped
            seconds = time.perf_counter() - started
            if output is None:
                print(decision.to_json(), flush=True)
        behind = f", and {skipped} skipped to stay current" if skipped else ""
        log.info("%d decisions in %.1f s%s.", count, seconds, behind)
        if written := [str(path) for path in (output, events, render) if path and path.exists()]:
            log.info("Wrote %s.", " and ".join(written))


@contextmanager
def ending_on_signal(stop: Callable[[], None], is_whole: Callable[[], bool]) -> Iterator[None]:
    """Ctrl-C and SIGTERM finish the outputs, then leave without waiting for the stages."""
    received = []

    def handle(number: int, _frame: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once
        stop()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    yield
    if received:
        from ..runtime.base.progress import console

        console.show_cursor()
        sys.stderr.flush()
        os._exit(0 if is_whole() else 128 + received[0])  # a recording was left unfinished
