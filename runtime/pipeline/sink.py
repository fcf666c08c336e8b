"""What every output is told."""

from ..frames.frame import Frame
from ..frames.notices import Notice
from .decision import Answer
from .events import Event


class Sink:
    """Calls come from the thread that iterates over the run, but for `frame`."""

    def frame(self, source: str, frame: Frame) -> None:
        """On the source's reading thread, which must not be kept waiting."""

    def answer(self, answer: Answer) -> None:
        pass

    def event(self, event: Event) -> None:
        pass

    def notice(self, source: str, notice: Notice) -> None:
        pass

    def ended(self, source: str, error: Exception | None) -> None:
        pass
