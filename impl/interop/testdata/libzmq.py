"""Unmodified libzmq sockets against a broker. The first argument names a case."""

import os
import sys
from collections.abc import Callable

import zmq

PATIENCE_MS = 60_000
LARGE = bytes(range(256)) * 1200

SHAPES = [
    [b"topic", b"payload"],
    [b"weather 21 degrees"],
    [b"alone"],
    [b"trailing "],
    [b""],
    [b"", b""],
    [b"", b"", b"", b""],
    [b"\x00\xff#+", b"binary topic"],
    [b"\x01looks like a subscription"],
    [b"tx", b"body", b"\x07\x00\x00\x00"],
    [b"array", b"{}", LARGE, b"", b"end"],
    [b"x" * 1000],
]

context = zmq.Context()


def connect(kind: int, port: str, **options: int) -> zmq.Socket:
    socket = context.socket(kind)
    socket.rcvtimeo = socket.sndtimeo = socket.linger = PATIENCE_MS
    for name, value in options.items():
        setattr(socket, name, value)
    socket.connect(os.environ[port])
    return socket


def meet(publisher: zmq.Socket, subscriber: zmq.Socket, topic: bytes = b"meet") -> None:
    """Waits until a message gets through, and then takes all that were sent to find out."""
    while not subscriber.poll(10):
        publisher.send_multipart([topic, b"?"])
    publisher.send_multipart([topic, b"!"])
    while subscriber.recv_multipart() != [topic, b"!"]:
        pass


def expect(socket: zmq.Socket, wanted: list[bytes]) -> None:
    got = socket.recv_multipart()
    assert got == wanted, f"got {repr(got)[:200]}, wanted {repr(wanted)[:200]}"


def shapes() -> None:
    """Every shape arrives byte for byte, from a PUB and from a PUSH."""
    subscriber = connect(zmq.SUB, "XPUB")
    subscriber.subscribe(b"")
    for publisher in connect(zmq.PUB, "XSUB"), connect(zmq.PUSH, "PULL"):
        meet(publisher, subscriber)
        for frames in SHAPES:
            publisher.send_multipart(frames)
        for frames in SHAPES:
            expect(subscriber, frames)


def push_shapes() -> None:
    """Sends every shape at once, with no wait for the connection, and exits."""
    publisher = connect(zmq.PUSH, "PULL")
    for frames in SHAPES:
        publisher.send_multipart(frames)
    publisher.close()
    context.term()


def from_native() -> None:
    """Takes what a native client sends in answer to "go"."""
    subscriber, publisher = connect(zmq.SUB, "XPUB"), connect(zmq.PUSH, "PULL")
    for prefix in b"n/", b"zip 1", b"meet":
        subscriber.subscribe(prefix)
    meet(publisher, subscriber)
    publisher.send_multipart([b"go", b""])
    expect(subscriber, [b"n/plain", b"one"])
    expect(subscriber, [b"n/many", b"", b"third", b"", LARGE])
    expect(subscriber, [b"zip 10001"])
    expect(subscriber, [b"n/joined!"])


def heartbeats() -> None:
    """A connection that gets no PONG is dropped after its timeout."""
    options = {"heartbeat_ivl": 50, "heartbeat_timeout": 2000, "heartbeat_ttl": 60_000}
    subscriber, publisher = connect(zmq.SUB, "XPUB", **options), connect(zmq.PUB, "XSUB", **options)
    poller = zmq.Poller()
    monitors = [s.get_monitor_socket(zmq.EVENT_DISCONNECTED) for s in (subscriber, publisher)]
    for monitor in monitors:
        poller.register(monitor, zmq.POLLIN)
    subscriber.subscribe(b"")
    meet(publisher, subscriber)
    assert not poller.poll(3000), "an idle connection was dropped"
    publisher.send(b"still here")
    expect(subscriber, [b"still here"])


def stalled() -> None:
    """One subscriber never reads. The other gets everything."""
    count, payload = 3000, bytes(10_000)
    publisher = connect(zmq.PUSH, "PULL")
    stuck = connect(zmq.SUB, "XPUB", rcvhwm=1, rcvbuf=4096)
    stuck.subscribe(b"")
    meet(publisher, stuck)
    healthy = connect(zmq.SUB, "XPUB", rcvhwm=0)
    healthy.subscribe(b"")
    meet(publisher, healthy)
    for i in range(count):
        publisher.send_multipart([b"load", b"%d" % i, payload])
    for i in range(count):
        expect(healthy, [b"load", b"%d" % i, payload])


def twice() -> None:
    """A prefix that was subscribed to twice lasts until the second cancel, and no longer."""
    subscriber, publisher = connect(zmq.XSUB, "XPUB"), connect(zmq.PUSH, "PULL")
    # An XSUB socket counts as a SUB socket does, but hands over whatever the broker sends.
    for change in b"\x01news", b"\x01news", b"\x00news", b"\x01first":
        subscriber.send(change)
    meet(publisher, subscriber, b"first")
    publisher.send(b"news 1")
    expect(subscriber, [b"news 1"])
    for change in b"\x00news", b"\x01second":
        subscriber.send(change)
    meet(publisher, subscriber, b"second")
    publisher.send(b"news 2")
    publisher.send(b"second")
    expect(subscriber, [b"second"])


def held() -> None:
    """A PUSH socket whose first PING lies behind its messages keeps its connection."""
    count, payload = 2000, bytes(10_000)
    subscriber = connect(zmq.SUB, "XPUB", rcvhwm=1, rcvbuf=65536)
    subscriber.subscribe(b"")
    meet(connect(zmq.PUSH, "PULL"), subscriber)
    publisher = connect(zmq.PUSH, "PULL", sndhwm=0, heartbeat_ivl=500, heartbeat_timeout=4000)
    monitor = publisher.get_monitor_socket(zmq.EVENT_DISCONNECTED)
    for i in range(count):
        publisher.send_multipart([b"load", b"%d" % i, payload])
    for i in range(count):
        expect(subscriber, [b"load", b"%d" % i, payload])
        assert not monitor.poll(15 if i < 500 else 0), "the connection was dropped"


def proxy() -> None:
    """A subscriber that falls ever further behind never delays another."""
    publisher, slow = connect(zmq.PUSH, "PULL"), connect(zmq.SUB, "XPUB", rcvhwm=1, rcvbuf=4096)
    slow.subscribe(b"")
    meet(publisher, slow)
    healthy = connect(zmq.SUB, "XPUB")
    healthy.subscribe(b"")
    meet(publisher, healthy)
    for i in range(100):
        publisher.send_multipart([b"load", b"%d" % i, LARGE])
        expect(healthy, [b"load", b"%d" % i, LARGE])
        if i % 10 == 0:
            slow.recv_multipart()


def bound() -> None:
    """Binds, as a program that is tapped does, and comes back once after a restart."""
    for run in b"first", b"second":
        own = zmq.Context()
        publisher = own.socket(zmq.XPUB)
        publisher.rcvtimeo = publisher.linger = PATIENCE_MS
        publisher.bind(sys.argv[2])
        expect(publisher, [b"\x01"])
        publisher.send_multipart([b"tapped", run])
        publisher.close()
        own.term()


CASES: list[Callable[[], None]] = [
    shapes, push_shapes, from_native, heartbeats, stalled, twice, held, proxy, bound,
]

if __name__ == "__main__":
    {case.__name__: case for case in CASES}[sys.argv[1]]()
    context.destroy(linger=0)
