"""What every source yields."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..people.actors import People


@dataclass(eq=False)
class Frame:
    """A picture that is converted only if someone asks for it, as resampling skips many."""

    index: int
    time: float
    picture: np.ndarray | Callable[[], np.ndarray]
    people: People | None = None  # None where nobody has looked

    @property
    def pixels(self) -> np.ndarray:
        """Upright RGB uint8 `[H, W, 3]`."""
        picture = self.picture
        if callable(picture):
            picture = self.picture = picture()
        return picture


class Source(Protocol):
    name: str
    frame_rate: float  # nominal; a frame's own time is what counts
    length: int | None

    def frames(self) -> Generator[Frame, None, None]:
        """Every frame in order, with indices from 0 and rising times in seconds from 0."""
