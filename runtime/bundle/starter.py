"""The bundle that is used when none is named."""

import logging
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from ..base.cache import cache_folder
from ..base.errors import GroupactError
from .manifest import MANIFEST

log = logging.getLogger(__name__)

EDITION = "2"  # rises whenever the starter's weights, recipe or export change


def starter_folder() -> Path:
    return cache_folder("starter") / EDITION


def starter_bundle() -> Path:
    """Exported on first use, by another process, so that this one never holds torch."""
    folder = starter_folder()
    if (folder / MANIFEST).exists():
        return folder
    if not find_spec("torch"):
        raise GroupactError(
            "No bundle was named, and making the starter takes PyTorch. On a box with the train "
            "extra, run `groupact export starter --out starter`; copy that folder here, and pass "
            "it as --bundle."
        )
    log.info("Making the starter bundle. This downloads 180 MB and takes about a minute, once.")
    command = [sys.executable, "-m", "groupact.cli", "export", "starter", "--out", str(folder)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        cause = result.stderr.strip().rpartition("\n")[2].removeprefix("error: ")
        raise GroupactError(f"The starter bundle could not be made: {cause}")
    return folder
