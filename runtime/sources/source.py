"""What every source offers."""

from collections.abc import Callable, Generator, Iterator, Sequence
from threading import Event

from av import Packet

from ..frames.frame import Frame
from ..frames.notices import Notice, SceneEnd, SceneStart


class Source:
    name: str
    frame_rate: float  # nominal; a frame's own time is what counts
    length: int | None = None
    is_live: bool
    # A live source hands it each video packet, on the reading thread, before decoding it.
    on_packet: Callable[[Packet], object] | None = None

    def read(self, stopping: Event) -> Generator[Frame | Notice, None, None]:
        """Every frame in order, and what happened between them, as it happens.

        Indices and times in seconds rise from 0. `stopping` ends a source even while it has no
        frame to give.
        """
        raise NotImplementedError


class Recording(Source):
    is_live = False

    def read(self, stopping: Event) -> Generator[Frame | Notice, None, None]:
        yield SceneStart()
        yield from self.frames()
        yield SceneEnd()

    def frames(self) -> Generator[Frame, None, None]:
        raise NotImplementedError

    @property
    def times(self) -> Sequence[float]:
        """Of every frame."""
        raise NotImplementedError

    def frames_from(self, time: float) -> Iterator[Frame]:
        """What `frames` gives, from this time or a little before."""
        return (frame for frame in self.frames() if frame.time >= time)
