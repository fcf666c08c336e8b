"""Writing a bundle, or adding to one, so that a reader finds either the old or the new.

A file's name holds its checksum, so new files never replace those in use, and the manifest is
swapped last.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ..runtime.base.errors import GroupactError
from ..runtime.base.files import scratch_beside, sweep_drafts, sync
from ..runtime.bundle.manifest import MANIFEST, Manifest, files_of, read_manifest
from ..runtime.bundle.reader import Bundle


class BundleDraft:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._checksums: dict[str, str] = {}
        self._inherited: dict[str, Any] = {}

    def add(self, stem: str, suffix: str, content: bytes) -> str:
        checksum = hashlib.sha256(content).hexdigest()
        for name, known in self._checksums.items():
            # An inherited file is a hard link to the old bundle's, and must never be written to.
            if known == checksum and name.startswith(f"{stem.rsplit('.', 1)[0]}."):
                return name
        name = f"{stem}.{checksum[:8]}.{suffix}"
        (self.folder / name).write_bytes(content)
        sync(self.folder / name)
        self._checksums[name] = checksum
        return name

    def add_tensors(self, stem: str, tensors: dict[str, np.ndarray]) -> str:
        # safetensors would store a transposed view's memory as it lies.
        ordered = {name: np.array(values, order="C") for name, values in tensors.items()}
        return self.add(stem, "safetensors", safetensors.numpy.save(ordered))

    def inherit(self, bundle: Bundle) -> None:
        self._inherited = {k: v for k, v in bundle.manifest if k not in ("format", "checksums")}
        for name, checksum in bundle.manifest.checksums.items():
            try:
                os.link(bundle.folder / name, self.folder / name)
            except OSError:  # memory cards have no hard links
                shutil.copyfile(bundle.folder / name, self.folder / name)
            self._checksums[name] = checksum

    def describe(self, **changes: Any) -> Bundle:
        """Set fields of the manifest and write it. The draft then opens like any bundle."""
        fields = self._inherited | changes
        files = files_of(fields["weights"], fields["probe"], fields["variants"])
        checksums = {name: self._checksums[name] for name in sorted(files)}
        manifest = Manifest(**fields, checksums=checksums)
        (self.folder / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")
        sync(self.folder / MANIFEST)
        return Bundle(self.folder)


@contextmanager
def draft_bundle(destination: Path) -> Iterator[BundleDraft]:
    """What the draft last described replaces `destination` if the block ends without an error."""
    old: set[str] = set()
    if destination.exists() and (
        destination.is_file() or not all(map(_is_ours, destination.iterdir()))
    ):
        try:
            old = set(read_manifest(destination).checksums)
        except GroupactError as error:
            raise GroupactError(
                f"{destination}: exists and is not a readable bundle. Choose another name."
            ) from error
    sweep_drafts(destination)
    with scratch_beside(destination) as folder:
        folder.mkdir()
        yield BundleDraft(folder)
        new = read_manifest(folder).checksums
        if not destination.exists():
            for name in {path.name for path in folder.iterdir()} - {*new, MANIFEST}:
                (folder / name).unlink()
            with suppress(OSError):  # another process may have made it this very moment
                folder.rename(destination)
                return
        for name in (*new, MANIFEST):
            (folder / name).replace(destination / name)
        for name in old - new.keys():
            with suppress(FileNotFoundError):
                (destination / name).unlink()
            for engine in destination.glob(f"engines/{Path(name).stem}.*"):
                engine.unlink()


def _is_ours(path: Path) -> bool:
    """What an export that was killed before its manifest may have left."""
    return bool(re.fullmatch(r"[\w.]+\.[0-9a-f]{8}\.(onnx|safetensors)", path.name))
