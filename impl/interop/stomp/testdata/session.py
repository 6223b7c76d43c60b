"""Uses each version of STOMP through python3-stomp. The argument is the broker's host:port."""
import queue
import sys
from typing import Any

import stomp

HOST, PORT = sys.argv[1].rsplit(":", 1)
PATIENCE = 60


class Client(stomp.ConnectionListener):
    """A connection whose frames are taken one at a time."""

    def __init__(self, kind: Any) -> None:
        self.frames: queue.Queue[Any] = queue.Queue()
        self.connection = kind([(HOST, int(PORT))])
        self.connection.set_listener("", self)
        self.connection.connect("guest", "guest", wait=True)

    def on_message(self, frame: Any) -> None:
        self.frames.put(frame)

    on_receipt = on_error = on_message

    def expect(self, command: str, body: str = "") -> dict[str, str]:
        frame = self.frames.get(timeout=PATIENCE)
        assert (frame.cmd, frame.body) == (command, body), frame
        return dict(frame.headers)

    def answer(self, verb: str, headers: dict[str, str], **options: str) -> None:
        names = {
            "1.0": [headers["message-id"]],
            "1.1": [headers["message-id"], headers["subscription"]],
            "1.2": [headers.get("ack", "")],
        }
        getattr(self.connection, verb)(*names[self.connection.version], **options)


def work_queue(kind: Any) -> None:
    name = "/queue/" + kind.__name__
    producer, worker = Client(kind), Client(kind)
    producer.connection.send(name, "première", headers={"url": "http://a/b"}, persistent="true")
    producer.connection.send(name, "second", receipt="sent")
    producer.expect("RECEIPT")

    worker.connection.subscribe(name, id="1", ack="client", headers={"prefetch-count": 1})
    headers = worker.expect("MESSAGE", "première")
    assert (headers["url"], headers["redelivered"]) == ("http://a/b", "false"), headers
    if worker.connection.version != "1.0":
        worker.answer("nack", headers)
        headers = worker.expect("MESSAGE", "première")
        assert headers["redelivered"] == "true", headers

    transaction = worker.connection.begin()
    worker.connection.send(name, "follow-up", transaction=transaction)
    worker.answer("ack", headers, transaction=transaction)
    worker.connection.commit(transaction)
    worker.answer("ack", worker.expect("MESSAGE", "second"))
    worker.expect("MESSAGE", "follow-up")


def request_and_reply(kind: Any) -> None:
    server, caller = Client(kind), Client(kind)
    server.connection.subscribe(f"/topic/{kind.__name__}.*", id="1", receipt="ready")
    server.expect("RECEIPT")
    caller.connection.send(
        f"/topic/{kind.__name__}.square", "7", headers={"reply-to": "/temp-queue/answers"})
    server.connection.send(server.expect("MESSAGE", "7")["reply-to"], "49")
    assert caller.expect("MESSAGE", "49")["subscription"] == "/temp-queue/answers"


for version in stomp.Connection10, stomp.Connection11, stomp.Connection12:
    work_queue(version)
    request_and_reply(version)
