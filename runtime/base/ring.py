"""What a source keeps from one decision to the next, in a fixed number of slots."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Slot = TypeVar("Slot")


class Ring(Generic[Key, Slot]):
    def __init__(self, slots: Iterable[Slot]) -> None:
        self._slots = list(slots)
        self._held: dict[Key, int] = {}

    def hold(self, keys: Sequence[Key], fill: Callable[[Key, Slot], object]) -> list[Slot]:
        """A slot for each key. New keys take the slots of those no longer wanted."""
        self._held = {key: self._held[key] for key in keys if key in self._held}
        free = [index for index in range(len(self._slots)) if index not in self._held.values()]
        for key in keys:
            if key not in self._held:
                fill(key, self._slots[index := free.pop()])
                self._held[key] = index
        return [self._slots[self._held[key]] for key in keys]
