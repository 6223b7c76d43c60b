"""Takes Paho's client through a stored session and a will, on each transport and in each version.

The arguments are the addresses for TCP, TLS, WebSocket and secure WebSocket, a file with the
broker's authority, a user and that user's token.
"""
import queue
import sys
from typing import Any

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

PATIENCE = 60
CA_FILE, USER, TOKEN = sys.argv[5:]


class Device:
    """A client whose callbacks are read from a queue, in order."""

    def __init__(self, name: str, transport: int, version: int, will: str = "") -> None:
        self.events: queue.Queue[Any] = queue.Queue()
        is_new = version == mqtt.MQTTv5
        self.client = client = mqtt.Client(
            name, protocol=version, clean_session=None if is_new else False,
            transport="websockets" if transport >= 2 else "tcp")
        client.username_pw_set(USER, TOKEN)
        if transport % 2:
            client.tls_set(CA_FILE)
        if will:
            client.will_set(will, "gone", qos=1)
        client.on_connect = lambda _c, _u, flags, *_: self.events.put(flags["session present"])
        client.on_subscribe = lambda *_: self.events.put("subscribed")
        client.on_disconnect = lambda *_: self.events.put("disconnected")
        client.on_message = lambda _c, _u, m: self.events.put((m.payload.decode(), m.qos))
        host, port = sys.argv[1 + transport].split(":")
        if is_new:
            properties = Properties(PacketTypes.CONNECT)
            properties.SessionExpiryInterval = 3600
            client.connect(host, int(port), clean_start=False, properties=properties)
        else:
            client.connect(host, int(port))

    def expect(self, want: Any) -> None:
        for _ in range(PATIENCE * 10):
            if self.events.empty():
                self.client.loop(0.1)
        got = self.events.get_nowait()
        assert got == want, f"got {got!r:.80}, want {want!r:.80}"


def check(transport: int, version: int) -> None:
    name = f"{transport}-{version}"
    reader = Device("reader" + name, transport, version)
    reader.expect(0)
    reader.client.subscribe(name + "/#", qos=2)
    reader.expect("subscribed")
    reader.client.disconnect()
    reader.expect("disconnected")

    writer = Device("writer" + name, transport, version, will=name + "/will")
    writer.expect(0)
    messages = [("one", 1), ("x" * 20_000, 1)]
    for payload, qos in messages:
        writer.client.publish(name + "/a", payload, qos=qos)
    writer.client.subscribe("nothing")  # Its answer follows those of the messages.
    writer.expect("subscribed")
    writer.client.socket().close()

    reader = Device("reader" + name, transport, version)
    reader.expect(1)
    for message in messages + [("gone", 1)]:
        reader.expect(message)
    reader.client.publish(name + "/a", "two", qos=2)
    reader.expect(("two", 2))
    print("ok", name)


for each_transport in range(4):
    for each_version in (mqtt.MQTTv311, mqtt.MQTTv5):
        check(each_transport, each_version)
