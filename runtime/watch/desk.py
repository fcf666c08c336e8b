"""All that a site does with its alarms once they are raised: keep, deliver, show and prune."""

import fcntl
import logging
import shutil
import threading
import time
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace

from pydantic import SecretStr

from ..base.address import parse_address
from ..base.errors import GroupactError
from ..base.files import DRAFT
from .alarm import Alarm
from .mqtt import MqttChannel, Sensor
from .outbox import Channel, Outbox
from .recorder import Recorder
from .reserve import Reserve
from .site import Site
from .store import Store
from .web.monitor import Monitor
from .webhook import Webhook

log = logging.getLogger(__name__)

CHANNELS = ("webhook", "mqtt")
TICK_SECONDS, PRUNE_SECONDS = 1.0, 10.0


class Desk(AbstractContextManager):
    def __init__(self, site: Site, monitor: Monitor) -> None:
        self.site, self.site_fault, self._monitor = site, "", monitor
        self._addresses: dict[str, object] = {}
        self._changed, self._is_closing, self._prune_at = threading.Event(), False, 0.0
        self._reserve = Reserve(site.store)
        self._reserve.review()  # opening a database takes space too
        with ExitStack() as stack:
            self.store = stack.enter_context(Store(site.store, create=True))
            try:
                fcntl.flock(
                    stack.enter_context((site.store / "lock").open("a")),
                    fcntl.LOCK_EX | fcntl.LOCK_NB,
                )
            except BlockingIOError:
                raise GroupactError(
                    f"{site.store}: another `groupact watch` uses it. Give each site its own store."
                ) from None
            self._stack = stack.pop_all()
        for draft in site.store.glob(f"*/.*{DRAFT}"):  # left by a kill
            shutil.rmtree(draft, ignore_errors=True)
        self._reserve.review()
        self.outbox = Outbox(self.store, self._reserve)
        self.recorder = Recorder(self.outbox, self._reserve, self._changed.set)
        self._keeper = threading.Thread(target=self._keep_house, name="groupact-desk", daemon=True)
        self._keeper.start()

    def __exit__(self, *_: object) -> None:
        self.recorder.close()
        self._is_closing = True
        self._changed.set()
        self._keeper.join()
        self.outbox.close()
        self._stack.close()
        self._reserve.take_what_is_left()

    def configure(self, site: Site) -> None:
        """A faulty address changes nothing."""
        addresses = {kind: getattr(site, kind) for kind in CHANNELS}
        channels: dict[str, Channel | None] = {}
        with ExitStack() as undo:
            for kind, address in addresses.items():
                if address != self._addresses.get(kind):
                    channels[kind] = channel = self._open(kind, address) if address else None
                    if channel:
                        undo.callback(channel.close)
            undo.pop_all()
        for kind, channel in channels.items():
            self.outbox.connect(kind, channel)
        self.site, self._addresses, self._prune_at = site, addresses, 0.0
        self._changed.set()

    def end_interrupted_alarms(self) -> None:
        for alarm, last_seen in self.store.unended():
            self.outbox.post(replace(alarm, end=last_seen))

    def opposite(self, alarm: Alarm) -> str | None:
        """What a wrong alarm was, where the model leaves only one answer."""
        others = [one for one in self._monitor.spec.activities if one != alarm.activity]
        alarming = {one for name in self.site.cameras for one in self.site.rules(name)}
        quiet = others if len(others) == 1 else [one for one in others if one not in alarming]
        return quiet[0] if len(quiet) == 1 else None

    def problems(self) -> dict[str, str]:
        """By the part that has one."""
        problems = {"site": self.site_fault, "store": self.outbox.fault}
        if self.outbox.fault:
            problems["store"] += " Alarms wait in memory."
        elif not self._reserve.is_held:
            problems["store"] = "The store's disk is full. Alarms are kept without pictures."
        for kind, courier in self.outbox.couriers.items():
            channel = courier.channel
            if fault := channel.fault if isinstance(channel, MqttChannel) else courier.fault:
                problems[kind] = f"{channel.name}: {fault}. Alarms wait for it in the store."
        return {part: text for part, text in problems.items() if text}

    def _open(self, kind: str, address: SecretStr) -> Channel:
        text = address.get_secret_value()
        try:
            parse_address(text, "any").host.encode("idna")  # or the resolver raises, on a thread
            if kind == "mqtt":
                return MqttChannel(text, self.store.folder / "mqtt-topics.json")
            return Webhook(text)
        except UnicodeError:
            raise GroupactError(f"{kind}: its host is no valid name. Check the address.") from None
        except GroupactError as error:
            raise GroupactError(f"{kind}: {error}") from None

    def _keep_house(self) -> None:
        while not self._is_closing:
            self._changed.wait(TICK_SECONDS)
            self._changed.clear()
            self._show_states()
            self._reserve.review()
            self.outbox.save()
            with suppress(GroupactError):  # the next alarm reports a store that cannot be written
                self.store.set_seen(self.recorder.ongoing)
                if time.monotonic() > self._prune_at:
                    self._prune_at = time.monotonic() + PRUNE_SECONDS
                    self.store.prune(self.site.keep_days, self.site.keep_gigabytes * 1e9)
                    if self._reserve.is_held:
                        self.store.make_room()
        self._show_states()

    def _show_states(self) -> None:
        courier, site = self.outbox.couriers.get("mqtt"), self.site
        if not courier or not isinstance(courier.channel, MqttChannel):
            return
        health = self._monitor.health()
        on = {(one.camera, one.zone, one.activity) for one in self.recorder.ongoing.values()}
        sensors = (
            Sensor(name, zone, activity, (name, zone, activity) in on)
            for name, camera in site.cameras.items()
            for zone in camera.zones or [None]
            for activity in site.rules(name)
        )
        courier.channel.show(
            {name: health.get(name) == "running" for name in site.cameras}, sensors
        )
