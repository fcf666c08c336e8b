"""A connection to an MQTT broker, which nobody waits for once it is made."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from urllib.parse import unquote

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from ..base.address import parse_address
from ..base.errors import GroupactError

log = logging.getLogger(__name__)

PORTS = {"mqtt": 1883, "mqtts": 8883}
WRONG_LOGIN = ("Bad user name or password", "Not authorized")
KEPT = 1000  # messages that wait out an outage
START_SECONDS, FLUSH_SECONDS, STOP_SECONDS = 3.0, 1.0, 0.3


class Broker(AbstractContextManager):
    """A wrong address or login is an error at once. A broker that is away is tried for ever.

    Topics are below the address's path. `will` is a topic and a payload that the broker retains
    if this process dies, and `on_connect` is called on the client's thread at each connection.
    With `wait` false, opening returns at once, and a wrong login is an outage like any other.
    """

    def __init__(
        self,
        address: str,
        will: tuple[str, str] | None = None,
        on_connect: Callable[["Broker"], object] | None = None,
        wait: bool = True,
    ) -> None:
        place = parse_address(address, "mqtt")
        self.name, self.prefix = place.name, unquote(place.tail).strip("/") or "groupact"
        if place.scheme not in PORTS or not place.host or {*"+#?"} & {*self.prefix}:
            raise GroupactError(
                f"{self.name}: is not a broker's address. "
                "Give mqtt://[USER:PASSWORD@]HOST[:PORT][/TOPIC]."
            )
        self.lost = 0  # messages that were to be kept, and found no room
        self.failure = ""  # the cause of the present outage
        self._on_connect, self._is_starting = on_connect, wait
        self._settled = threading.Event()
        client = self.client = Client(CallbackAPIVersion.VERSION2)
        if place.user:
            client.username_pw_set(place.user, place.password)
        if place.scheme == "mqtts":
            client.tls_set()
        if will:
            client.will_set(f"{self.prefix}/{will[0]}", will[1], qos=1, retain=True)
        client.max_queued_messages_set(KEPT)
        client.reconnect_delay_set(1, 4)
        client.on_connect = lambda _c, _u, _f, reason, _p: self._answered(reason)
        client.on_connect_fail = lambda *_: self._note("no connection")
        client.on_disconnect = lambda _c, _u, _f, reason, _p: self._note(
            "connection lost" if reason.is_failure else ""
        )
        client.connect_async(place.host, place.port or PORTS[place.scheme], keepalive=15)
        client.loop_start()
        self._settled.wait(wait * START_SECONDS)  # or a short video would be over before it is up
        if wait and self.failure in WRONG_LOGIN:
            cause = self.failure
            self.close()
            raise GroupactError(
                f"{self.name}: the broker refuses the login ({cause}). Check the user and password."
            )
        self._is_starting = False

    @property
    def is_connected(self) -> bool:
        return self.client.is_connected()

    def publish(
        self, topic: str, payload: str, *, keep: bool = False, retain: bool = False
    ) -> MQTTMessageInfo | None:
        """With `keep`, at QoS 1, and it waits out an outage. Otherwise an outage drops it."""
        if not (keep or self.is_connected):
            return None
        message = self.client.publish(f"{self.prefix}/{topic}", payload, int(keep), retain)
        if keep and message.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
            self.lost += 1
            if self.lost == 1:
                log.warning("%s: %d events wait for it. Newer ones are lost.", self.name, KEPT)
        return message

    def close(self) -> None:
        deadline = time.monotonic() + FLUSH_SECONDS
        while self._unsent() and self.is_connected and time.monotonic() < deadline:
            time.sleep(0.01)
        self.lost += self._unsent()
        self.client.disconnect()
        stopper = threading.Thread(target=self.client.loop_stop, daemon=True)
        stopper.start()
        stopper.join(STOP_SECONDS)  # it may be in the middle of a connection attempt
        if self.lost:
            log.warning("%s: %d events never reached the broker.", self.name, self.lost)

    def __exit__(self, *_: object) -> None:
        self.close()

    def _unsent(self) -> int:
        return len(self.client._out_messages)  # paho has no public count of them

    def _answered(self, reason: ReasonCode) -> None:
        self._note(str(reason) if reason.is_failure else "")
        if self._on_connect and not reason.is_failure:
            self._on_connect(self)

    def _note(self, failure: str) -> None:
        """The first cause of an outage stands until it ends."""
        if failure and not self.failure and not (self._is_starting and failure in WRONG_LOGIN):
            log.warning(
                "%s: %s. Recognition goes on, and events wait for the broker.", self.name, failure
            )
        self.failure = failure and (self.failure or failure)
        self._settled.set()
