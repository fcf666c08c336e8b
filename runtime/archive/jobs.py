"""One recording of an archive, from its path to its records."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ..base.address import safe_name
from ..base.cache import digest, identity
from ..base.errors import GroupactError
from ..bundle.manifest import MANIFEST
from ..pipeline.events import Event
from ..recognizer import Recognizer
from ..sources import expand_folder, open_recording


class Options(NamedTuple):
    bundle: Path
    backend: str
    precision: str
    hop: int | None
    region: str | None
    frame_rate: float | None
    zones: tuple[tuple[str, str], ...]


class Job(NamedTuple):
    name: str  # as the user gave it
    path: Path  # absolute, as a worker has another current folder
    boxes: Path | None

    @property
    def result_name(self) -> str:
        """Two folders may hold the same name."""
        return f"{self.path.name[:50]}.{digest(os.fsencode(self.path))[:10]}"

    def inputs(self) -> list[Path]:
        return [path for path in (self.path, self.boxes) if path and path.exists()]


class Records(NamedTuple):
    decisions: str
    events: str


def list_jobs(sources: Sequence[Path], boxes: Path | None) -> list[Job]:
    if boxes and not boxes.is_dir():
        raise GroupactError(f"{boxes}: is no folder. Give one that has a NAME.txt for each video.")
    jobs: dict[Path, Job] = {}
    for source in sources:
        if not os.path.exists(source):  # noqa: PTH110
            raise GroupactError(
                f"{safe_name(str(source))}: no such file or folder. An archive has only those."
            )
        found = expand_folder(source).report(source).recordings if source.is_dir() else []
        for path in found or [source]:
            below = Path(path.name) if path == source else path.relative_to(source)
            mot = (boxes / below).with_suffix(".txt").resolve() if boxes else None
            jobs.setdefault(path.resolve(), Job(str(path), path.resolve(), mot))
    owners: dict[Path, Job] = {}
    for job in jobs.values():
        if job.boxes and (other := owners.setdefault(job.boxes, job)) != job:
            raise GroupactError(
                f"{job.boxes}: would serve both {other.name} and {job.name}. "
                "Name their common folder."
            )
    return list(jobs.values())


def recognise(options: Options, job: Job) -> Records | str:
    """The records as JSON Lines, or what is wrong with this one recording."""
    recognizer, events = _loaded(options, identity(options.bundle / MANIFEST)), list[Event]()
    if job.boxes is None:
        recognizer.load_detector()  # a lack of one is no fault of the recording
    try:
        recording = open_recording(job.path, options.frame_rate)
        run = recognizer.run(recording, boxes=job.boxes, on_event=events.append)
        decisions = "".join(f"{replace(one, source=job.name).to_json()}\n" for one in run)
    except (GroupactError, OSError) as error:
        return str(error)
    ended = (replace(event, source=job.name) for event in events if event.end is not None)
    return Records(decisions, "".join(f"{event.to_json()}\n" for event in ended))


@lru_cache(maxsize=1)
def _loaded(options: Options, _version: str) -> Recognizer:
    bundle, backend, precision, hop, region, _, zones = options
    return Recognizer(
        bundle, backend=backend, precision=precision, hop=hop, region=region, zones=dict(zones)
    )
