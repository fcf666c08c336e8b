"""The bundled model, which is asked for by name."""

import logging
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from ..base.cache import cache_folder
from ..base.errors import GroupactError
from .manifest import MANIFEST

log = logging.getLogger(__name__)

EDITION = "3"  # rises whenever the starter's weights, recipe or export change


def starter_folder() -> Path:
    return cache_folder("starter") / EDITION


def find_bundle(bundle: str | Path | None) -> Path:
    """The folder that was named. "starter" is the bundled model, unless a bundle has that name."""
    if bundle is None:
        raise GroupactError(
            "No bundle was named. Give one from `groupact export` as --bundle, or try groupact out "
            "with `--bundle starter`, which tells calm from a fight but is not fit to act on."
        )
    is_starter = str(bundle) == "starter" and not Path(bundle, MANIFEST).exists()
    return starter_bundle() if is_starter else Path(bundle)


def starter_bundle() -> Path:
    """Exported on first use, by another process, so that this one never holds torch."""
    folder = starter_folder()
    if (folder / MANIFEST).exists():
        return folder
    if not find_spec("torch"):
        raise GroupactError(
            "Making the starter bundle takes PyTorch. On a machine with the train "
            "extra, run `groupact export starter --out starter`; copy that folder here, and pass "
            "it as --bundle."
        )
    log.info("Making the starter bundle. This downloads 1 GB and takes a few minutes, once.")
    command = [sys.executable, "-m", "groupact.cli", "export", "starter", "--out", str(folder)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        cause = result.stderr.strip().rpartition("\n")[2].removeprefix("error: ")
        raise GroupactError(f"The starter bundle could not be made: {cause}")
    return folder
