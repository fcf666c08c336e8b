"""What every output is told."""

from ..frames.notices import Notice
from .decision import Answer
from .events import Event


class Sink:
    """All calls come from the thread that iterates over the run."""

    def answer(self, answer: Answer) -> None:
        pass

    def event(self, event: Event) -> None:
        pass

    def notice(self, source: str, notice: Notice) -> None:
        pass

    def ended(self, source: str, error: Exception | None) -> None:
        pass
