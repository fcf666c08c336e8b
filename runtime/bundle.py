"""Reading a bundle. No byte is used before it has matched its checksum."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy

from .errors import GroupactError
from .manifest import REMEDY, Form, Variant, read_manifest


class Bundle:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.manifest = read_manifest(self.folder)
        self.spec = self.manifest.model
        for name in self.manifest.checksums:
            if not (self.folder / name).is_file():
                raise GroupactError(f"{self.folder / name}: is missing from the bundle. {REMEDY}")

    def variant(self, form: Form) -> Variant:
        if form not in self.manifest.variants:
            raise GroupactError(
                f"{self.folder}: has no {form.removeprefix('u')} graphs. "
                f"Make them with `groupact calibrate {self.folder} DATA`."
            )
        return self.manifest.variants[form]

    def graph(self, form: Form, network: str) -> bytes:
        return self.read(self.variant(form).graphs[network])

    def check_fit(self, network: str, takes: Sequence[int], given: Sequence[int] | None) -> None:
        """Refuse a manifest whose geometry is not the one that its graphs were exported with."""
        if given is None or tuple(takes) != tuple(given):
            raise GroupactError(f"{self.folder}: its manifest does not fit {network}. {REMEDY}")

    def tensors(self, name: str) -> dict[str, np.ndarray]:
        return safetensors.numpy.load(self.read(name))

    def weights(self, prefix: str) -> dict[str, np.ndarray]:
        """The PyTorch state under a prefix such as "rgb.head.", with the heads folded."""
        tensors = self.tensors(self.manifest.weights).items()
        return {name.removeprefix(prefix): one for name, one in tensors if name.startswith(prefix)}

    def read(self, name: str) -> bytes:
        content = (self.folder / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self.manifest.checksums[name]:
            raise GroupactError(
                f"{self.folder / name}: is damaged (its checksum does not match). {REMEDY}"
            )
        return content
