"""Each alarm into the store, and from there to every channel at least once."""

import json
import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from ..base.errors import GroupactError
from .alarm import Alarm
from .reserve import Reserve
from .store import Store, media_paths

log = logging.getLogger(__name__)

FIRST_RETRY, LAST_RETRY = 0.25, 4.0  # seconds
REFUSED_RETRY = 30.0
FLUSH_SECONDS = 1.0


class Unreachable(Exception):
    """The channel takes nothing now. The text says why, and holds no secret."""


class Refused(Unreachable):
    """It turned this message down, and may take the next."""


class Channel(Protocol):
    name: str  # safe to show

    def send(self, message: str) -> None:
        """Returns only once the other side has the message."""

    def close(self) -> None: ...


class Outbox:
    """What the disk will not take waits in memory, and is delivered from there."""

    def __init__(self, store: Store, reserve: Reserve) -> None:
        self.store, self._reserve = store, reserve
        self.couriers: dict[str, Courier] = {}
        self.fault = ""  # why the store cannot be written
        self._unsaved: list[tuple[Alarm, dict[str, str]]] = []  # with each channel's message
        self._lock = threading.RLock()

    def connect(self, kind: str, channel: Channel | None) -> None:
        """Put this channel in the place of the last of its kind. Waiting messages go to it."""
        earlier = self.couriers.get(kind)
        if earlier:
            earlier.stop()
        others = {key: one for key, one in self.couriers.items() if key != kind}
        self.couriers = others | ({kind: Courier(self, kind, channel)} if channel else {})

    def post(self, alarm: Alarm) -> None:
        change = "ended" if alarm.end else "raised"
        record = replace(alarm, clip=media_paths(alarm.id)[1]).to_record()
        message = json.dumps({"message": f"{alarm.id}.{change}", "change": change, **record})
        with self._lock:
            self._unsaved.append((alarm, dict.fromkeys(self.couriers, message)))
            self.save()
        for courier in self.couriers.values():
            courier.wake()

    def save(self) -> None:
        with self._lock:
            while self._unsaved:
                alarm, messages = self._unsaved[0]
                try:
                    self.store.save(alarm, messages.items())
                except GroupactError as error:
                    if self._reserve.is_held:
                        self._reserve.release()
                        if not self._reserve.is_held:
                            continue
                    if not self.fault:
                        log.warning("%s Alarms wait in memory, and are still delivered.", error)
                    self.fault = str(error)
                    return
                del self._unsaved[0]
            self.fault = ""

    def unsaved(self) -> list[Alarm]:
        return list({alarm.id: alarm for alarm, _ in list(self._unsaved)}.values())

    def waiting(self, kind: str, after: int) -> tuple[int, str, Callable[[], object]] | None:
        """The next message: its number, its text, and what to call once it is delivered."""
        with suppress(GroupactError):
            if found := self.store.next_message(kind, after):
                return *found, lambda: self.store.drop_message(found[0])
        with self._lock:
            messages = next((one for _, one in self._unsaved if kind in one), None)
        if messages is None:
            return None

        def drop() -> None:
            with self._lock:
                del messages[kind]

        return after, messages[kind], drop

    def close(self) -> None:
        self.save()
        deadline = time.monotonic() + FLUSH_SECONDS
        for kind, courier in self.couriers.items():
            while not courier.fault and self.waiting(kind, 0) and time.monotonic() < deadline:
                time.sleep(0.02)
            courier.stop()
        for alarm in self.unsaved():
            log.warning("Not stored: %s", alarm.to_json())


class Courier:
    """A thread that gives one channel its messages, in order."""

    def __init__(self, outbox: Outbox, kind: str, channel: Channel) -> None:
        self.channel, self.fault = channel, ""
        self._outbox, self._kind = outbox, kind
        self._news, self._stopping = threading.Event(), threading.Event()
        threading.Thread(target=self._run, name=f"groupact-{kind}", daemon=True).start()

    def wake(self) -> None:
        self._news.set()

    def stop(self) -> None:
        self._stopping.set()
        self._news.set()
        self.channel.close()

    def _run(self) -> None:
        """What is refused is passed over, and offered again after pauses that grow."""
        after, delay, pause = 0, FIRST_RETRY, FIRST_RETRY
        rewind_at = math.inf
        undropped: set[str] = set()  # delivered, but a full disk has kept them in the store
        while not self._stopping.is_set():
            self._news.clear()
            if not (waiting := self._outbox.waiting(self._kind, after)):
                if not self._outbox.waiting(self._kind, 0):
                    pause, rewind_at = FIRST_RETRY, math.inf
                elif rewind_at == math.inf:
                    rewind_at, pause = time.monotonic() + pause, min(2 * pause, REFUSED_RETRY)
                self._news.wait(min(LAST_RETRY, rewind_at - time.monotonic()))
                if time.monotonic() >= rewind_at and not self._news.is_set():
                    after, rewind_at = 0, math.inf
                continue
            number, message, drop = waiting
            try:
                if message not in undropped:
                    self.channel.send(message)
            except Unreachable as error:
                self._note(str(error))
                if isinstance(error, Refused) and number > after:
                    after = number
                else:
                    self._news.wait(delay)
                    delay = min(2 * delay, LAST_RETRY)
                continue
            self._note("")
            after, delay = number, FIRST_RETRY
            undropped.add(message)
            with suppress(GroupactError):
                drop()
                undropped.remove(message)

    def _note(self, fault: str) -> None:
        if fault and not self.fault and not self._stopping.is_set():
            log.warning("%s: %s. Alarms wait for it in the store.", self.channel.name, fault)
        self.fault = fault
