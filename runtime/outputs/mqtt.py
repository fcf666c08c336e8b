"""Decisions and events to an MQTT broker. Recognition never waits for it."""

import logging
import threading
from contextlib import AbstractContextManager
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion

from ..base.errors import GroupactError
from ..base.redact import redact
from ..pipeline.decision import Answer
from ..pipeline.events import Event
from ..pipeline.sink import Sink

log = logging.getLogger(__name__)

PORTS = {"mqtt": 1883, "mqtts": 8883}
EVENTS_KEPT = 1000  # during an outage; decisions are stale by then, and are dropped
WAIT_SECONDS = 0.3


class MqttPublisher(Sink, AbstractContextManager):
    def __init__(self, address: str) -> None:
        self._name = redact(address)
        try:
            url = urlsplit(address if "://" in address else f"mqtt://{address}")
            host, port = url.hostname, url.port or PORTS[url.scheme]
            self._prefix = unquote(url.path).strip("/") or "groupact"
            if not host or url.scheme not in PORTS or {"+", "#"} & {*self._prefix}:
                raise ValueError
        except (KeyError, ValueError):
            raise GroupactError(
                f"{self._name}: is not a broker's address. Give mqtt://[USER:PASSWORD@]HOST[:PORT][/TOPIC]."
            ) from None
        self._has_warned, self._settled = False, threading.Event()
        self._last: MQTTMessageInfo | None = None
        client = self._client = Client(CallbackAPIVersion.VERSION2)
        if url.username:
            client.username_pw_set(unquote(url.username), unquote(url.password or ""))
        if url.scheme == "mqtts":
            client.tls_set()
        client.max_queued_messages_set(EVENTS_KEPT)
        client.reconnect_delay_set(1, 4)
        client.on_connect = lambda _c, _u, _f, reason, _p: self._note(
            reason.is_failure, str(reason)
        )
        client.on_connect_fail = lambda *_: self._note(True, "no connection")
        client.on_disconnect = lambda _c, _u, _f, reason, _p: self._note(
            reason.is_failure, "connection lost"
        )
        client.connect_async(host, port, keepalive=15)
        client.loop_start()
        self._settled.wait(2)  # or a short video would be over before the connection is up

    def answer(self, answer: Answer) -> None:
        for decision in answer.decisions if self._client.is_connected() else ():
            self._client.publish(f"{self._prefix}/decisions", decision.to_json())

    def event(self, event: Event) -> None:
        self._last = self._client.publish(f"{self._prefix}/events", event.to_json(), qos=1)

    def __exit__(self, *_: object) -> None:
        if self._last and self._last.rc == 0 and self._client.is_connected():
            self._last.wait_for_publish(WAIT_SECONDS)
        self._client.disconnect()
        stopper = threading.Thread(target=self._client.loop_stop, daemon=True)
        stopper.start()
        stopper.join(WAIT_SECONDS)  # it may be in the middle of a connection attempt

    def _note(self, has_failed: bool, cause: str) -> None:
        if has_failed and not self._has_warned:
            log.warning(
                "%s: %s. Recognition goes on, and events wait for the broker.", self._name, cause
            )
        self._has_warned = has_failed
        self._settled.set()
