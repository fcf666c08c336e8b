"""Alarms to an MQTT broker, with the retained topics that Home Assistant makes sensors of."""

import json
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from ..base.errors import GroupactError
from ..base.files import whole_file
from ..outputs.broker import Broker
from .outbox import Unreachable

DISCOVERY = "homeassistant"


class Sensor(NamedTuple):
    camera: str
    zone: str | None
    activity: str
    is_on: bool


class MqttChannel:
    def __init__(self, address: str, topics: Path) -> None:
        """The file `topics` lists those that are retained, so that a later run can clear them."""
        self._topics = topics
        self._retained: dict[str, str] = {}  # what the broker has been told
        with suppress(OSError, ValueError):
            self._retained = dict.fromkeys(json.loads(topics.read_text()), "")
        self._is_new_connection = threading.Event()
        self._lock, self._is_closed = threading.Lock(), False
        self._broker = Broker(
            address,
            will=("status", "offline"),
            on_connect=lambda _: self._is_new_connection.set(),
            wait=False,  # a site goes on watching, whatever the broker does
        )
        self.name = self._broker.name

    @property
    def fault(self) -> str:
        return "" if self._broker.is_connected else self._broker.failure or "no connection"

    def send(self, message: str) -> None:
        if self.fault:
            raise Unreachable(self.fault)
        sent = self._broker.publish("alarms", message, keep=True)
        assert sent
        try:
            while not sent.is_published():
                if self.fault or self._is_closed:
                    raise Unreachable(self.fault)
                time.sleep(0.005)
        except (RuntimeError, ValueError):
            raise Unreachable("connection lost") from None

    def show(self, cameras: dict[str, bool], sensors: Iterable[Sensor]) -> None:
        """Bring the retained topics up to date. `cameras` says which are being watched."""
        prefix = self._broker.prefix
        topics = {f"{prefix}/status": "online"}
        for camera, is_up in cameras.items():
            topics[f"{prefix}/cameras/{_level(camera)}/status"] = "online" if is_up else "offline"
        for sensor in sensors:
            topics |= sensor_topics(prefix, sensor)
        with self._lock:
            if self._is_closed or not self._broker.is_connected:
                return
            known = {} if self._is_new_connection.is_set() else self._retained
            self._is_new_connection.clear()
            # An empty payload clears a topic, and takes a removed camera out of Home Assistant.
            for topic, payload in (dict.fromkeys(self._retained, "") | topics).items():
                if known.get(topic) != payload:
                    self._broker.client.publish(topic, payload, retain=True)
            if topics.keys() != self._retained.keys():
                with suppress(GroupactError, OSError), whole_file(self._topics) as draft:
                    draft.write_text(json.dumps(list(topics)))
            self._retained = topics

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        if self._broker.is_connected:  # a broker drops the will at a clean disconnection
            self._broker.publish("status", "offline", keep=True, retain=True)
        self._broker.close()


def sensor_topics(prefix: str, sensor: Sensor) -> dict[str, str]:
    camera = f"{prefix}/cameras/{_level(sensor.camera)}"
    zone = f"zones/{_level(sensor.zone)}/" if sensor.zone else ""
    state = f"{camera}/{zone}alarms/{_level(sensor.activity)}"
    config = {
        "name": f"{sensor.zone or ''} {sensor.activity}".strip(),
        "unique_id": _identifier(state),
        "device_class": "safety",
        "state_topic": state,
        "availability": [{"topic": f"{prefix}/status"}, {"topic": f"{camera}/status"}],
        "availability_mode": "all",
        "device": {"identifiers": [_identifier(camera)], "name": sensor.camera},
        "origin": {"name": "groupact"},
    }
    return {
        state: "ON" if sensor.is_on else "OFF",
        f"{DISCOVERY}/binary_sensor/{_identifier(state)}/config": json.dumps(config),
    }


def _level(name: str) -> str:
    """One level of a topic. What MQTT reserves or forbids is percent-encoded."""
    return "".join(c if c.isprintable() and c not in "/+#%" else quote(c, safe="") for c in name)


def _identifier(topic: str) -> str:
    """Discovery allows only ASCII here, and names may be in any script."""
    return f"groupact_{sha256(topic.encode()).hexdigest()[:16]}"
