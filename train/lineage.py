"""Where a run's clips were. It is kept in the run's folder, and never travels in a bundle."""

import json
from collections.abc import Sequence
from pathlib import Path

from ..runtime.base.errors import GroupactError
from ..runtime.base.files import whole_file

LINEAGE = "data.json"


def run_folder(run: Path) -> Path:
    """A run may be named by its checkpoint."""
    return run.parent if run.is_file() else run


def record_data(run: Path, data: Sequence[Path]) -> None:
    with whole_file(run / LINEAGE) as draft:
        draft.write_text(json.dumps({"data": [str(path.resolve()) for path in data]}, indent=1))


def recorded_data(run: Path) -> list[Path]:
    """The data sets that the run learnt from, the newest last. They may have moved since."""
    path = run_folder(run) / LINEAGE
    try:
        return [Path(one) for one in json.loads(path.read_bytes())["data"]] if path.exists() else []
    except (ValueError, KeyError, TypeError) as error:
        raise GroupactError(f"{path}: is damaged. Mend its list of paths, or remove it.") from error
