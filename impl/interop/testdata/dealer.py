"""A client of the native protocol (docs/reference/wire-protocol.md), on a stock DEALER.

It answers each message on "ask" with one on "answer", in capitals, until it is asked "stop".
Outside routing mode it only subscribes, by dialling the publisher.
"""

import json
import os
import random
import struct
import time

import zmq

HELLO, WELCOME, READY, HEARTBEAT, GOODBYE, REGISTER = 1, 2, 3, 4, 5, 6
SUBSCRIBE, LEAVE, REPLY, INTRODUCE, ATTACH, RUN, CREDIT, SYNC = 8, 11, 12, 15, 17, 21, 22, 23
ASK, ANSWER = 40, 41
ROUTING, WINDOW, RUN_OVERHEAD = 0, 4096, 128

context = zmq.Context()
own_id = random.randrange(1, 2**63)


def encode(*fields: int | bytes) -> bytes:
    out = bytearray()
    for field in fields:
        number = field if isinstance(field, int) else len(field)
        while number > 127:
            out.append(number & 127 | 128)
            number >>= 7
        out.append(number)
        if isinstance(field, bytes):
            out += field
    return bytes(out)


class Fields:
    def __init__(self, rest: bytes) -> None:
        self.rest = rest

    def take(self, size: int) -> bytes:
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def number(self) -> int:
        byte = self.take(1)[0]
        return byte if byte < 128 else byte - 128 + (self.number() << 7)

    def text(self) -> bytes:
        return self.take(self.number())

    def check_refusal(self) -> None:
        code, text = self.number(), self.text()
        assert code == 0, text


class Link:
    def __init__(self, address: str, peer: int) -> None:
        self.socket = context.socket(zmq.DEALER)
        self.socket.rcvtimeo = 60_000
        self.socket.reconnect_ivl = -1
        self.socket.heartbeat_ivl, self.socket.heartbeat_timeout = 1000, 60_000
        self.socket.connect(address)
        self.kept: list[bytes] = []
        self.received = 0
        self.send(HELLO, 1, own_id, peer, 1, b"dealer")

    def send(self, kind: int, *fields: int | bytes, records: bytes = b"") -> None:
        self.socket.send(bytes([kind]) + encode(*fields) + records)

    def wait(self, kind: int) -> Fields:
        while not any(frame[0] == kind for frame in self.kept):
            frame = self.socket.recv()
            assert frame[0] != GOODBYE, frame
            if frame[0] == SYNC:
                self.credit()
            elif frame[0] != HEARTBEAT:
                self.kept.append(frame)
        frame = next(frame for frame in self.kept if frame[0] == kind)
        self.kept.remove(frame)
        return Fields(frame[1:])

    def credit(self) -> None:
        self.send(CREDIT, 1, self.received, self.received + WINDOW, 1)

    def payloads(self) -> list[bytes]:
        run = self.wait(RUN)
        channel, kind, _, _, _, _, count = (run.number() for _ in range(7))
        assert (channel, kind, run.text(), run.text()) == (1, 0, b"ask", b"")
        self.received += len(run.rest) + RUN_OVERHEAD
        self.credit()
        payloads = []
        for _ in range(count):
            run.take(8)
            size, has_headers = divmod(run.number(), 2)
            if has_headers:
                run.text()
            payloads.append(run.take(size))
        return payloads


def main() -> None:
    broker = Link(os.environ["NATIVE"], 0)
    welcome = broker.wait(WELCOME)
    assert welcome.number() == 1
    routing = welcome.number() == ROUTING
    assert broker.wait(READY).number() > 100_000
    if routing:
        broker.send(REGISTER, 1, b"answer", b"", 1, 0, 0)
        broker.wait(REPLY).check_refusal()
    broker.send(SUBSCRIBE, 1, 1, 1, 0, b"ask", 0, WINDOW, 60 * 10**9, 0)
    broker.send(ATTACH, 1, 1, 1, WINDOW)
    broker.wait(REPLY).check_refusal()
    source = broker
    if not routing:
        introduction = broker.wait(INTRODUCE)
        _, version, publisher = (introduction.number() for _ in range(3))
        source = Link(introduction.text().decode(), publisher)
        source.send(ATTACH, 1, 1, version, WINDOW)

    asked: list[bytes] = []
    while b"stop" not in asked:
        asked += source.payloads()
    assert asked == [b"question %d" % i for i in range(500)] + [b"stop"]
    if routing:
        for number, payload in enumerate(asked, 1):
            record = struct.pack("<q", time.time_ns()) + encode(2 * len(payload)) + payload.upper()
            broker.send(RUN, 0, 0, own_id, 1, number, number, 1, b"", b"", records=record)

    broker.send(ASK, 9, 2, 2, b"ask", b"", 10)
    answer = broker.wait(ANSWER)
    assert answer.number() == 9
    answer.check_refusal()
    assert [topic["name"] for topic in json.loads(answer.text())["topics"]] == ["ask"]
    broker.send(LEAVE, 1, 0)
    broker.socket.close(linger=60_000)
    context.destroy(linger=0)


if __name__ == "__main__":
    main()
