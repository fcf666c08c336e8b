"""Reviewed alarms as clips to train on."""

import csv
import shutil
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import av

from ..base.errors import GroupactError
from ..base.files import DRAFT, whole_file
from ..base.tables import csv_bytes, for_excel
from .alarm import Alarm
from .store import Store

TABLE, CLIPS = "clips.csv", "clips"
COLUMNS = ["clip", "activity", "start", "end", "source", "split", "alarm"]
SHORTEST_SECONDS = 0.5


class DatasetReport(NamedTuple):
    clips: dict[str, int]  # in the folder, for each activity
    unlabelled: int  # wrong alarms for which nobody has said what they were
    without_clip: int


def write_dataset(store: str | Path, out: str | Path, wrong_as: str | None = None) -> DatasetReport:
    """Add a store's reviewed alarms to `out`, a new folder or one that this wrote before.

    `wrong_as` is the activity of a wrong alarm whose review names none.
    """
    out = Path(out)
    with Store(store) as opened:
        rows = _earlier_rows(out)  # they stay, as their alarms may have been pruned since
        exported, unlabelled, without_clip = [], 0, 0
        for alarm in opened:
            activity = alarm.actual or (wrong_as if wrong_as != alarm.activity else None)
            is_listed_as_right = alarm.id in rows and rows[alarm.id][1] == alarm.activity
            if not alarm.review or (alarm.review == "wrong" and is_listed_as_right):
                rows.pop(alarm.id, None)  # its review was taken back
            if not alarm.review or not alarm.end:
                continue
            if not alarm.clip or not (opened.folder / alarm.clip).is_file():
                without_clip += 1
                exported.append(alarm)  # there is nothing to wait for
            elif activity:
                rows[alarm.id] = _copy(alarm, opened.folder / alarm.clip, activity, out)
                exported.append(alarm)
            else:
                unlabelled += alarm.id not in rows
        if not rows and not (out / TABLE).exists():
            remedy = (
                "Say what the wrong ones were, on the page or with --wrong-as ACTIVITY."
                if unlabelled
                else "Mark some as right or wrong on the page."
            )
            raise GroupactError(f"{store}: has no reviewed alarm with a clip to learn. {remedy}")
        with whole_file(out / TABLE) as draft:
            draft.write_bytes(for_excel(csv_bytes([COLUMNS, *rows.values()])))
        opened.set_exported(exported)
    return DatasetReport(dict(Counter(row[1] for row in rows.values())), unlabelled, without_clip)


def _earlier_rows(out: Path) -> dict[str, list[str]]:
    names = {path.name for path in out.iterdir() if path.suffix != DRAFT} if out.is_dir() else set()
    lines: list[list[str]] = []
    if TABLE in names:
        with (out / TABLE).open(encoding="utf-8-sig", errors="replace", newline="") as file:
            lines = [line for line in csv.reader(file) if any(line)]
    is_ours = lines[:1] == [COLUMNS] and all(len(line) == len(COLUMNS) for line in lines)
    if out.is_file() or (names - {CLIPS} and not is_ours):
        raise GroupactError(f"{out}: holds something else. Choose a new folder with --out.")
    return {line[-1] or f"row {number}": line for number, line in enumerate(lines[1:])}


def _copy(alarm: Alarm, clip: Path, activity: str, out: Path) -> list[str]:
    """The row labels only the alarm's own seconds: nobody has judged those before it."""
    name = f"{CLIPS}/{alarm.id}.mp4"
    if not (out / name).exists() or (out / name).stat().st_size != clip.stat().st_size:
        with whole_file(out / name) as draft:
            shutil.copyfile(clip, draft)
    try:
        with av.open(str(clip.absolute())) as container:
            length = (container.duration or 0) / av.time_base
    except av.FFmpegError as error:
        raise GroupactError(
            f"{clip}: is damaged ({error.strerror}). Delete it, and run this again."
        ) from error
    end = min((alarm.lead or 0) + max(alarm.seconds, SHORTEST_SECONDS), length)
    start = max(min(alarm.lead or 0, end - SHORTEST_SECONDS), 0)
    source = f"{alarm.camera} {alarm.start[:10]}"
    return [name, activity, f"{start:.3f}", f"{end:.3f}", source, "train", alarm.id]
