"""The check that exported graphs compute what the trained model does."""

import numpy as np

from ..runtime.backends.probe import relative_error
from ..runtime.backends.protocol import Backend, BranchOutput
from ..runtime.base.errors import GroupactError
from ..runtime.bundle.settings import BranchName, InputSettings
from ..runtime.people.actors import Slots

TOLERANCE = 1e-4  # of the output's norm
TILE = (29, 37)  # prime, so that no stride of a network sees every repeat alike


def make_probe(settings: InputSettings) -> dict[str, np.ndarray]:
    """Smooth drifting waves, which keep activations near those of real video, and some boxes."""
    random = np.random.default_rng(0)

    def waves(steps: int, channels: int) -> np.ndarray:
        t, _, y, x = np.ogrid[:steps, :1, : TILE[0], : TILE[1]]
        phase, speed = random.uniform(-np.pi, np.pi, (2, 2, channels, 1, 1))
        down = np.sin(2 * np.pi * y / TILE[0] + phase[0] + speed[0] * t / 8)
        return (down + np.sin(2 * np.pi * x / TILE[1] + phase[1] + speed[1] * t / 8)) / 2

    count = max(settings.actors - 1, 1)  # an empty slot is part of the check
    corners = random.uniform(0, (0.85, 0.6), (count, 2))
    sizes = random.uniform((0.04, 0.15), (0.15, 0.4), (count, 2))
    motion = random.normal(0, 0.1, (count, 2))
    slots = Slots.holding(np.hstack([corners, corners + sizes]), settings.actors, motion)
    return {
        "picture": (127.5 + 100 * waves(settings.window, 3)).astype(np.uint8),
        "field": (settings.flow.limit / 5 * waves(settings.window, 2)).astype(np.float32),
        "boxes": slots.boxes,
        "mask": slots.mask,
        "motion": slots.motion,
    }


def check_parity(
    backend: Backend, name: BranchName, frames: np.ndarray, slots: Slots, expected: BranchOutput
) -> None:
    found = backend.run(name, frames, slots)
    pairs = zip((*found.maps, *found.logits), (*expected.maps, *expected.logits), strict=True)
    error = max(relative_error(a, b) for a, b in pairs if a is not None and b is not None)
    if error > TOLERANCE:
        raise GroupactError(
            f"The exported {name} branch differs from PyTorch by {error:.1e} of its output, so no "
            "bundle was written. Check that training did not diverge, or try another backbone."
        )
