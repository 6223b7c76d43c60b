"""libzmq publishers that act on subscriptions. The first argument names a case.

XSUB and XPUB may list several members of a cluster, among which the sockets take turns.
"""

import itertools
import os
import sys

import zmq
from libzmq import PATIENCE_MS, context, expect

turns = itertools.count()


def make(kind: int) -> zmq.Socket:
    socket = context.socket(kind)
    socket.rcvtimeo = socket.sndtimeo = PATIENCE_MS
    socket.linger = 0
    if kind == zmq.XPUB:
        socket.setsockopt(zmq.XPUB_VERBOSER, 1)
    return socket


def connect(kind: int, port: str) -> zmq.Socket:
    socket, addresses = make(kind), os.environ[port].split(",")
    socket.connect(addresses[next(turns) % len(addresses)])
    return socket


def on_demand() -> None:
    """Publishers hear every subscription and each last cancel, and can serve a newcomer."""
    tapped = make(zmq.XPUB)
    tapped.bind(sys.argv[2])
    early = connect(zmq.XPUB, "XSUB")
    publishers = [tapped, early]

    def all_hear(change: bytes) -> None:
        for publisher in publishers:
            expect(publisher, [change])

    first = connect(zmq.SUB, "XPUB")
    first.subscribe(b"price eur")
    all_hear(b"\x01price eur")
    early.send(b"price eur 1")
    expect(first, [b"price eur 1"])

    second = connect(zmq.SUB, "XPUB")
    second.subscribe(b"price eur")
    all_hear(b"\x01price eur")
    tapped.send(b"price eur 2")
    expect(first, [b"price eur 2"])
    expect(second, [b"price eur 2"])
    second.subscribe(b"price eur")
    all_hear(b"\x01price eur")

    publishers.append(connect(zmq.XPUB, "XSUB"))
    expect(publishers[-1], [b"\x01price eur"])

    first.unsubscribe(b"price eur")
    first.subscribe(b"\xff\x00")
    first.unsubscribe(b"\xff\x00")
    all_hear(b"\x01\xff\x00")
    all_hear(b"\x00\xff\x00")
    second.close()
    all_hear(b"\x00price eur")


def cache() -> None:
    """Expects the changes that the other arguments list, and answers each subscription."""
    publisher = connect(zmq.XPUB, "XSUB")
    for change in sys.argv[2:]:
        prefix = change[1:].encode()
        expect(publisher, [bytes([change[0] == "+"]) + prefix])
        if change[0] == "+":
            publisher.send_multipart([prefix + b"x", b"last"])


if __name__ == "__main__":
    globals()[sys.argv[1]]()
