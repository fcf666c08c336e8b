"""Alarms onto the disk with their snapshots and clips, on threads that no camera waits for."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import av

from ..base.errors import GroupactError
from ..base.files import whole_file
from ..pipeline.decision import Answer
from .alarm import Alarm
from .footage import Packet, write_clip
from .outbox import Outbox
from .picture import annotated
from .reserve import Reserve
from .store import media_paths

log = logging.getLogger(__name__)

SNAPSHOT_WIDTH = 960
SNAPSHOTS_WAITING, CLIPS_WAITING = 32, 64  # each holds its frame or its packets in memory
LAST_CLIPS_SECONDS = 10.0


class Recorder:
    def __init__(self, outbox: Outbox, reserve: Reserve, on_change: Callable[[], object]) -> None:
        self.ongoing: dict[str, Alarm] = {}  # replaced at each change, so any thread may read it
        self._outbox, self._store, self._reserve = outbox, outbox.store, reserve
        self._on_change = on_change
        self._clips: dict[str, tuple[Alarm, Sequence[Packet]]] = {}
        self._snapshot_slots = threading.Semaphore(SNAPSHOTS_WAITING)
        # Apart, so that no alarm waits for a clip, and no copied clip for one that is encoded.
        self._alarm_thread = ThreadPoolExecutor(1, "groupact-alarms")
        self._copying_thread = ThreadPoolExecutor(1, "groupact-clips")
        self._encoding_thread = ThreadPoolExecutor(1, "groupact-encoding")

    def raised(self, alarm: Alarm, answer: Answer) -> None:
        """When alarms come faster than they are stored, the later ones go without a snapshot."""
        key_only = answer._replace(window=replace(answer.window, frames=()))
        has_slot = self._snapshot_slots.acquire(blocking=False)
        self._alarm_thread.submit(_logging, self._raise, alarm, key_only if has_slot else None)

    def ended(self, alarm: Alarm) -> None:
        self._alarm_thread.submit(_logging, self._end, alarm)

    def clip(self, alarm: Alarm, packets: Sequence[Packet]) -> None:
        """It replaces the alarm's earlier clip."""
        self._alarm_thread.submit(_logging, self._queue_clip, alarm, packets)  # after its row

    def close(self) -> None:
        self._alarm_thread.shutdown()
        threads = (self._copying_thread, self._encoding_thread)
        wait([thread.submit(lambda: None) for thread in threads], LAST_CLIPS_SECONDS)
        for thread in threads:
            thread.shutdown(wait=False, cancel_futures=True)

    def _raise(self, alarm: Alarm, answer: Answer | None) -> None:
        if answer:
            self._snapshot_slots.release()
            name = media_paths(alarm.id)[0]
            if self._reserve.is_held and _logging(self._write_snapshot, name, answer):
                alarm = replace(alarm, snapshot=name)
        self._outbox.post(alarm)
        self.ongoing = self.ongoing | {alarm.id: alarm}
        log.info("Alarm: %s at %s.", alarm.activity, alarm.place)
        self._on_change()

    def _end(self, alarm: Alarm) -> None:
        self._outbox.post(replace(alarm, snapshot=self.ongoing[alarm.id].snapshot))
        self.ongoing = {id: one for id, one in self.ongoing.items() if id != alarm.id}
        self._on_change()

    def _write_snapshot(self, name: str, answer: Answer) -> None:
        with whole_file(self._store.folder / name) as draft:
            draft.write_bytes(annotated(answer, SNAPSHOT_WIDTH, panel=True))

    def _queue_clip(self, alarm: Alarm, packets: Sequence[Packet]) -> None:
        if not self._reserve.is_held or self._outbox.fault:
            return
        if len(self._clips) >= CLIPS_WAITING and alarm.id not in self._clips:
            raise GroupactError(f"{alarm.place}: alarms come faster than clips can be written.")
        self._clips[alarm.id] = alarm, packets
        thread = self._copying_thread if packets[0].coding.template else self._encoding_thread
        thread.submit(_logging, self._write_clip, alarm.id)

    def _write_clip(self, id: str) -> None:
        if waiting := self._clips.pop(id, None):  # or a later cut has been written already
            (alarm, packets), name = waiting, media_paths(id)[1]
            write_clip(packets, self._store.folder / name)
            lead = round(max(alarm.time - packets[0].time, 0), 3)
            if not self._store.set_clip(replace(alarm, clip=name, lead=lead)):  # just pruned
                (self._store.folder / name).unlink(missing_ok=True)


def _logging(work: Callable[..., object], *arguments: object) -> bool:
    """Whether it worked. An alarm must outlive any fault in its pictures."""
    try:
        work(*arguments)
    except (GroupactError, OSError, av.FFmpegError) as error:
        log.warning("An alarm's snapshot or clip is not kept: %s", error)
    except Exception as error:
        log.exception("Recording an alarm failed: %r", error)
    else:
        return True
    return False
