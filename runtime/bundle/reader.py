"""Reading a bundle. No byte is used before it has matched its checksum."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy

from ..base.errors import GroupactError
from .manifest import REMEDY, Form, Variant, read_manifest, refuse_link
from .onnx_wire import is_self_contained
from .settings import BranchName


class Bundle:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.manifest = read_manifest(self.folder)
        self.spec = self.manifest.model
        for name in self.manifest.checksums:
            if not (self.folder / name).is_file():
                raise GroupactError(f"{self.folder / name}: is missing from the bundle. {REMEDY}")
            refuse_link(self.folder / name)

    def variant(self, form: Form) -> Variant:
        if form not in self.manifest.variants:
            raise GroupactError(
                f"{self.folder}: has no {form.removeprefix('u')} graphs. "
                f"Make them with `groupact calibrate {self.folder} DATA`."
            )
        return self.manifest.variants[form]

    def files(self, form: Form) -> dict[str, str]:
        """The graphs that every backend needs, by network. Batched ones are for a CPU alone."""
        graphs = self.variant(form).graphs
        return {n: graphs[n] for n in (*self.manifest.branch_networks, *self.spec.auxiliaries)}

    def graph(self, form: Form, network: str) -> bytes:
        return self.read(self.variant(form).graphs[network])

    def check_fit(
        self, network: str, takes: Sequence[object], given: Sequence[object] | None
    ) -> None:
        """Refuse a manifest whose geometry is not the one that its graphs were exported with."""
        if given is None or tuple(takes) != tuple(given):
            raise GroupactError(f"{self.folder}: its manifest does not fit {network}. {REMEDY}")

    def tensors(self, name: str) -> dict[str, np.ndarray]:
        return safetensors.numpy.load(self.read(name))

    def probe(self) -> dict[str, np.ndarray]:
        return self.tensors(self.manifest.probe)

    def weights(self, part: str = "") -> dict[BranchName, dict[str, np.ndarray]]:
        """Each branch's PyTorch state, with the heads folded, or just a part such as "head."."""
        tensors = self.tensors(self.manifest.weights).items()
        prefixes = {branch: f"{branch}.{part}" for branch in self.spec.branches}
        return {
            branch: {
                key.removeprefix(prefix): one for key, one in tensors if key.startswith(prefix)
            }
            for branch, prefix in prefixes.items()
        }

    def read(self, name: str) -> bytes:
        content = (self.folder / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self.manifest.checksums[name]:
            raise GroupactError(
                f"{self.folder / name}: is damaged (its checksum does not match). {REMEDY}"
            )
        is_graph = any(name in one.graphs.values() for one in self.manifest.variants.values())
        if is_graph and not is_self_contained(content):
            raise GroupactError(f"{self.folder / name}: refers to a file outside itself. {REMEDY}")
        return content
