"""Records and the station's status as MQTT messages."""

import json
import socket
import threading
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from oddspot.errors import UsageError
from oddspot.sinks.signals.receiver import Message, Receiver, SignalError
from oddspot.support.addresses import Address

if TYPE_CHECKING:
    from paho.mqtt.client import Client

PORTS = {"mqtt": 1883, "mqtts": 8883}
# The broker publishes the last will after one and a half times the keep-alive without a word.
KEEP_ALIVE_SECONDS, TIMEOUT_SECONDS, SECONDS_BETWEEN_COUNTS = 10, 10, 1.0
LAST_WILL = {"alive": False, "state": "lost"}
# These change with every part, so a change in them alone is not worth a message at once.
COUNTS = ("parts", "dropped", "last_id", "unsent")


class Mqtt(Receiver):
    """Publishes each record as JSON on a topic, and the station's status, retained, on TOPIC/status. Both at QoS 1.

    Parameters
    ----------
    url : str
        mqtt://HOST[:PORT]/TOPIC, or mqtts:// for TLS. ODDSPOT_MQTT_USERNAME and ODDSPOT_MQTT_PASSWORD log in.
    """

    batch = 100

    def __init__(self, url: str) -> None:
        self._address = address = Address.parse(url, "MQTT", PORTS)
        self._topic = topic = unquote(address.path).strip("/")
        if not topic or address.query or topic.startswith("$") or not topic.isprintable() or set(topic) & set("+#"):
            raise UsageError("the MQTT address must end in a topic without +, #, ? or a leading $, as in /line1")
        self._port = address.port or PORTS[address.scheme]
        self.name, self.key = f"{address}/{topic}", f"mqtt {address.host} {self._port} {topic}"
        # With one id for all its connections, the broker ends a stale one, and its will, before the next begins.
        self._id = f"oddspot{uuid.uuid4().hex[:16]}"
        self._client: Client | None = None
        self._shown: Message = {}
        self._shown_at = 0.0

    def _connect(self) -> "Client":
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion

        # The relay reconnects, and sends again from the history. A queue in the client would only double that.
        client = Client(CallbackAPIVersion.VERSION2, self._id, reconnect_on_failure=False)
        client.will_set(f"{self._topic}/status", json.dumps(LAST_WILL), qos=1, retain=True)
        client.username_pw_set(self._address.user, self._address.password)
        if self._address.scheme == "mqtts":
            client.tls_set()
        answers, answered = [], threading.Event()

        def on_answer(_client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
            answers.append(reason)
            answered.set()

        client.on_connect = client.on_disconnect = on_answer
        client.connect(self._address.host, self._port, KEEP_ALIVE_SECONDS)
        # Without this a message can wait 40 ms for the last one's acknowledgement.
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # type: ignore[union-attr]
        client.loop_start()
        self._client, self._shown = client, {}
        if not answered.wait(TIMEOUT_SECONDS) or not client.is_connected():
            self.close()
            raise SignalError(f"the broker refuses: {answers[0]}" if answers else "the broker does not answer")
        return client

    def _publish(self, topic: str, messages: Sequence[Message], *, retain: bool = False) -> None:
        if not (client := self._client) or not client.is_connected():
            self.close()
            client = self._connect()
        for delivery in [client.publish(topic, json.dumps(message), qos=1, retain=retain) for message in messages]:
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while delivery.rc or not delivery.is_published():
                if delivery.rc or not client.is_connected() or time.monotonic() > deadline:
                    self._hang_up()
                    raise SignalError("the connection is lost")
                delivery.wait_for_publish(0.1)

    def send(self, messages: Sequence[Message]) -> None:
        self._publish(self._topic, messages)

    def show(self, status: Message) -> None:
        changed = {name for name, value in status.items() if self._shown.get(name) != value}
        is_due = changed and time.monotonic() > self._shown_at + SECONDS_BETWEEN_COUNTS
        if is_due or changed.difference(COUNTS) or not (self._client and self._client.is_connected()):
            self._publish(f"{self._topic}/status", [status], retain=True)
            self._shown, self._shown_at = status, time.monotonic()

    def _hang_up(self) -> None:
        """Without a goodbye, so that the broker publishes the will."""
        client, self._client = self._client, None
        if client:
            if isinstance(connection := client.socket(), socket.socket):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            client.loop_stop()

    def close(self) -> None:
        # A goodbye cancels the will, which is right only once the status says that the station has stopped.
        if self._client and self._shown.get("alive") is False:
            self._client.disconnect()
            self._client.loop_stop()
        self._hang_up()
