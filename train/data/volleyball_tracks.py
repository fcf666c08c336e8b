"""The players' boxes in the frames around a Volleyball key frame, in either published form."""

import pickle
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime.base.errors import GroupactError
from ...runtime.base.tables import parse_number, read_rows
from ...runtime.frames.people import People
from ...runtime.sources import open_recording
from .clips import KeyFrame
from .numbered import frame_positions, is_heading

TEXT, PICKLE = "volleyball_tracking_annotation", "tracks_normalized.pkl"
LAYOUT = "A line is `id x1 y1 x2 y2 frame lost grouping generated action`."


class ArrayUnpickler(pickle.Unpickler):
    """Builds containers and NumPy arrays, and can call nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            "_reconstruct": np.empty(0).__reduce__()[0],
            "scalar": np.int64(0).__reduce__()[0],
            "ndarray": np.ndarray,
            "dtype": np.dtype,
        }
        if module.partition(".")[0] == "numpy" and name in allowed:
            return allowed[name]
        if (module, name) == ("_codecs", "encode"):  # how protocol 2 spells bytes
            return lambda text, _encoding: text.encode("latin-1")
        raise pickle.UnpicklingError(f"it asks for {module}.{name}")


class Tracks:
    """They may lie among the videos' folders, or beside the folder that holds those."""

    def __init__(self, videos: Path) -> None:
        self._places = (videos, videos.parent)

    def around(self, folder: Path, labelled: KeyFrame) -> list[KeyFrame]:
        video, key = folder.parent.name, folder.name
        text = self._find(f"{TEXT}/{video}/{key}/{key}.txt")
        by_number = _read_text(text) if text else self._from_pickle(folder, labelled)
        positions = frame_positions(folder)
        return [
            KeyFrame(positions[number], People(boxes, np.arange(len(boxes))), actions)
            for number, (boxes, actions) in by_number.items()
            if number in positions and number != int(key)
        ]

    def _from_pickle(self, folder: Path, labelled: KeyFrame) -> dict[int, tuple[np.ndarray, tuple]]:
        tracks = self._pickled.get((int(folder.parent.name), int(folder.name)), {})
        size = np.tile(next(open_recording(folder).frames()).size, 2) if tracks else 1
        return {
            int(number): (
                np.asarray(boxes)[:, [1, 0, 3, 2]] * size,
                labelled.actions if len(boxes) == len(labelled.actions) else (),
            )
            for number, boxes in tracks.items()
        }

    @cached_property
    def _pickled(self) -> dict:
        if not (path := self._find(PICKLE)):
            return {}
        try:
            with path.open("rb") as file:
                return dict(ArrayUnpickler(file, encoding="latin1").load())
        except (pickle.UnpicklingError, EOFError, TypeError, ValueError) as error:
            raise GroupactError(
                f"{path}: is not plain tracks ({error}). Replace or remove it."
            ) from error

    def _find(self, name: str) -> Path | None:
        return next((place / name for place in self._places if (place / name).is_file()), None)


def _read_text(path: Path) -> dict[int, tuple[np.ndarray, tuple]]:
    rows: dict[int, list[tuple[np.ndarray, str]]] = defaultdict(list)
    for line, fields in read_rows(path):
        if not rows and is_heading(fields):
            continue
        values = np.array([parse_number(field) for field in fields[:7]], float)
        if len(fields) != 10 or np.isnan(values).any():
            raise GroupactError(f"{path}, line {line}: is not a whole line. {LAYOUT}")
        if not values[6]:  # lost
            rows[int(values[5])].append((values[1:5], fields[9]))
    return {
        n: (np.array([box for box, _ in row]), tuple(a for _, a in row)) for n, row in rows.items()
    }
