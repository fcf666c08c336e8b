"""What every source yields."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from av import VideoFrame

from .people import People


@dataclass(eq=False)
class Frame:
    """A picture that is converted only if someone asks for it, as resampling skips many."""

    index: int
    time: float
    picture: np.ndarray | Callable[[], np.ndarray]
    people: People | None = None  # None where nobody has looked
    decoded: VideoFrame | None = None  # the decoder's own picture, for a GPU to convert
    arrived: float | None = None  # on the monotonic clock; only a live frame has it
    path: Path | None = None  # of a picture that is a file of its own
    is_as_decoded: bool = False  # `decoded` needs no turning, mirroring or tone mapping
    pixel_aspect: float = 1.0  # a pixel's width over its height; only drawing heeds it

    @property
    def size(self) -> tuple[int, int]:
        """The upright width and height."""
        if self.decoded is not None and self.is_as_decoded:
            return self.decoded.width, self.decoded.height
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def pixels(self) -> np.ndarray:
        """Upright RGB uint8 `[H, W, 3]`."""
        picture = self.picture
        if callable(picture):
            picture = self.picture = picture()
        return picture
