"""All that an unfinished run needs to go on exactly where it stopped."""

import json
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from ..runtime.base.errors import GroupactError
from ..runtime.base.files import sweep_drafts, whole_file
from .checkpoint import Model
from .devices import rank
from .fitting import Epoch, Fitting

UNFINISHED = "unfinished.safetensors"
SAVING_SHARE = 0.05  # of the training time, at most


class Progress:
    """With no `run`, nothing is stored. `fingerprint` stands for the recipe and the data."""

    def __init__(self, model: Model, run: Path | None, fingerprint: str) -> None:
        self._model, self._fingerprint = model, fingerprint
        self._path = run / UNFINISHED if run else None
        self.history: dict[str, list[Epoch]] = {name: [] for name in model.branches}
        self.best: dict[str, Tensor] = {}  # of the branch in training, on the validation clips
        self._stored: dict[str, dict[str, Tensor]] = defaultdict(dict)
        self._scaler: dict[str, Any] = {}
        self._next_save = 0.0
        if self._path:
            sweep_drafts(self._path)
        if self._path and self._path.exists():
            self._load(self._path)

    def restore(self, fitting: Fitting) -> None:
        """Give a half-trained branch its optimiser back."""
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for name, tensor in self._stored["optimiser"].items():
            position, _, role = name.partition(".")
            state[int(position)][role] = tensor
        fitting.optimiser.load_state_dict(fitting.optimiser.state_dict() | {"state": dict(state)})
        if self._scaler:
            fitting.scaler.load_state_dict(self._scaler)

    def save(self, fitting: Fitting) -> None:
        started = time.monotonic()
        if not self._path or rank() or started < self._next_save:
            return
        state = fitting.optimiser.state_dict()["state"]
        tensors = self._model.modules().state_dict(prefix="model/")
        tensors |= {f"best/{name}": tensor for name, tensor in self.best.items()}
        tensors |= {
            f"optimiser/{n}.{role}": t for n, roles in state.items() for role, t in roles.items()
        }
        notes = {
            "run": self._fingerprint,
            "history": self.history,
            "scaler": fitting.scaler.state_dict(),
        }
        content = safetensors.torch.save(
            {k: t.cpu().contiguous() for k, t in tensors.items()}, {"notes": json.dumps(notes)}
        )
        with whole_file(self._path) as draft:
            draft.write_bytes(content)
        self._next_save = started + (time.monotonic() - started) / SAVING_SHARE

    def discard(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)

    def _load(self, path: Path) -> None:
        try:
            with safetensors.safe_open(path, "pt") as file:
                notes = json.loads(file.metadata()["notes"])
            tensors = safetensors.torch.load(path.read_bytes())
        except safetensors.SafetensorError as error:
            raise GroupactError(f"{path}: is damaged. Remove it to start again.") from error
        if notes["run"] != self._fingerprint:
            raise GroupactError(
                f"{path.parent}: holds an unfinished run of another recipe or other clips. "
                "Repeat that command to finish it, or choose another folder."
            )
        for name, tensor in tensors.items():
            section, _, key = name.partition("/")
            self._stored[section][key] = tensor
        self._model.modules().load_state_dict(self._stored.pop("model"))
        self.history = {
            name: [Epoch(*row) for row in rows] for name, rows in notes["history"].items()
        }
        self.best, self._scaler = self._stored["best"], notes["scaler"]
