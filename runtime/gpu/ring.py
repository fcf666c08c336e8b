"""A window's frames or flow fields, kept on the device from one decision to the next."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from .device import Buffer

Key = TypeVar("Key", bound=Hashable)


class Ring(Generic[Key]):
    def __init__(self, memory: Buffer) -> None:
        self._slots = [memory[index] for index in range(memory.shape[0])]
        self._held: dict[Key, Buffer] = {}

    def hold(self, keys: Sequence[Key], fill: Callable[[Key, Buffer], None]) -> list[Buffer]:
        """A slot for each key. New keys take the slots of those no longer wanted."""
        self._held = {key: self._held[key] for key in keys if key in self._held}
        free = [slot for slot in self._slots if slot not in self._held.values()]
        for key in keys:
            if key not in self._held:
                fill(key, slot := free.pop())
                self._held[key] = slot
        return [self._held[key] for key in keys]
