"""Many recordings, each to a file of its own, so that a run can stop and go on."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..base.cache import digest, identity
from ..base.files import whole_file
from ..base.progress import track
from ..bundle.manifest import MANIFEST
from ..bundle.reader import Bundle
from ..bundle.starter import find_bundle
from .jobs import Job, Options, Records, list_jobs, recognise

log = logging.getLogger(__name__)


class Summary(NamedTuple):
    done: int
    skipped: int  # finished by an earlier run
    failures: list[str]


def run_archive(
    sources: Sequence[str | Path],
    output_dir: str | Path,
    bundle: str | Path | None = None,
    *,
    boxes: str | Path | None = None,
    ray: str | None = None,
    backend: str = "auto",
    precision: str = "auto",
    hop: int | None = None,
    region: str | None = None,
    zones: Mapping[str, str] | None = None,
    frame_rate: float | None = None,
) -> Summary:
    """Recognise each file, and each video below each folder, unless its records are up to date.

    `boxes` is a folder of MOT files, and `ray` the address of a cluster.
    """
    jobs, out = list_jobs([*map(Path, sources)], Path(boxes) if boxes else None), Path(output_dir)
    folder = Bundle(find_bundle(bundle)).folder.resolve()
    named = tuple((name, str(points)) for name, points in (zones or {}).items())
    options = Options(folder, backend, precision, hop, region, frame_rate, named)
    settings = digest((folder / MANIFEST).read_bytes(), repr(options[1:]))
    stamps = {job: digest(settings, *map(identity, job.inputs())) for job in jobs}
    due = [job for job in jobs if not _is_finished(out, job, stamps[job])]
    results: Iterator[tuple[Job, Records | str]]
    if ray and due:
        from .cluster import recognise_on_cluster

        results = recognise_on_cluster(ray, options, due)
    else:
        results = ((job, recognise(options, job)) for job in due)
    failures = []
    for job, result in track(results, "Recognising", len(due)):
        if isinstance(result, str):
            log.warning("%s", result)
            failures.append(result)
            continue
        _files(out, job)[-1].unlink(missing_ok=True)
        for path, text in zip(_files(out, job), (*result, stamps[job]), strict=True):
            with whole_file(path) as draft:
                draft.write_text(text, "utf-8")
    return Summary(len(due) - len(failures), len(jobs) - len(due), failures)


def _files(out: Path, job: Job) -> list[Path]:
    """The decisions, the events, and the stamp that says what they were made from."""
    name = job.result_name
    return [out / f"{name}.jsonl", out / "events" / f"{name}.jsonl", out / ".finished" / name]


def _is_finished(out: Path, job: Job, stamp: str) -> bool:
    files = _files(out, job)
    return all(path.is_file() for path in files) and files[-1].read_bytes() == stamp.encode()
