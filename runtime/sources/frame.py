"""What every source yields."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Protocol

import numpy as np
from av import VideoFrame

from ..people.actors import People


@dataclass(eq=False)
class Frame:
    """A picture that is converted only if someone asks for it, as resampling skips many."""

    index: int
    time: float
    picture: np.ndarray | Callable[[], np.ndarray]
    people: People | None = None  # None where nobody has looked
    decoded: VideoFrame | None = None  # the decoder's own picture, for a GPU to convert
    arrived: float | None = None  # on the monotonic clock; only a live frame has it
    starts_scene: bool = False  # frames before it, if any, were lost
    path: Path | None = None  # of a picture that is a file of its own

    @property
    def size(self) -> tuple[int, int]:
        """The upright width and height."""
        if self.decoded is not None and not self.decoded.rotation:
            return self.decoded.width, self.decoded.height
        return self.pixels.shape[1], self.pixels.shape[0]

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
    is_live: bool

    def frames(self, stopping: Event | None = None) -> Generator[Frame, None, None]:
        """Every frame in order, with indices from 0 and rising times in seconds from 0.

        `stopping` ends a live source even while it has no frame to give.
        """


class Recording(Source, Protocol):
    @property
    def times(self) -> Sequence[float]:
        """Of every frame."""

    def frames_from(self, time: float) -> Iterator[Frame]:
        """What `frames` gives, from this time or a little before."""
