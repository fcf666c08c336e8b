"""What every output is told."""

from ..events import Event
from ..pipeline import Answer


class Sink:
    """All calls come from the thread that iterates over the run."""

    def answer(self, answer: Answer) -> None:
        pass

    def event(self, event: Event) -> None:
        pass

    def ended(self, source: str, error: Exception | None) -> None:
        pass
