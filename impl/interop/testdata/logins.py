"""libzmq sockets that use CURVE and PLAIN. The first argument names a case.

The second is the broker's public key, and the third and fourth are the secret keys of the
users writer and reader. Each user's password is its name and "-token".
"""

import os
import sys
import threading

import zmq
from libzmq import PATIENCE_MS, SHAPES, context, expect, meet
from zmq.utils import z85
from zmq.utils.monitor import recv_monitor_message

Options = dict[str, bytes | int]

SERVER, WRITER, READER = (text.encode() for text in sys.argv[2:5])


def curve(secret: bytes, server: bytes = SERVER) -> Options:
    public = zmq.curve_public(secret)
    return {"curve_serverkey": server, "curve_publickey": public, "curve_secretkey": secret}


def plain(name: str, password: str = "") -> Options:
    password = password or name + "-token"
    return {"plain_username": name.encode(), "plain_password": password.encode()}


def make(kind: int, options: Options) -> zmq.Socket:
    socket = context.socket(kind)
    socket.rcvtimeo = socket.sndtimeo = PATIENCE_MS
    socket.linger = 0
    for name, value in options.items():
        setattr(socket, name, value)
    return socket


def connect(kind: int, port: str, options: Options) -> zmq.Socket:
    socket = make(kind, options)
    socket.connect(os.environ[port])
    if kind == zmq.SUB:
        socket.subscribe(b"")
    return socket


def watch(kind: int, port: str, options: Options) -> tuple[zmq.Socket, zmq.Socket]:
    """Connects a socket, and also returns its monitor."""
    socket = make(kind, options)
    events = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH
    events |= zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
    monitor = socket.get_monitor_socket(events)
    monitor.rcvtimeo = PATIENCE_MS
    socket.connect(os.environ[port])
    return socket, monitor


def expect_event(monitor: zmq.Socket, event: int, value: int | None = None) -> None:
    got = recv_monitor_message(monitor)
    assert got["event"] == event and value in (None, got["value"]), f"got {got}"


def expect_failure(options: Options, event: int, value: int | None = None) -> None:
    socket, monitor = watch(zmq.SUB, "XPUB", options | {"reconnect_ivl": -1})
    expect_event(monitor, event, value)
    socket.close()


def shapes() -> None:
    """Every shape crosses between the mechanisms, with PINGs among the frames."""
    pings: Options = {"heartbeat_ivl": 1, "heartbeat_timeout": PATIENCE_MS}
    for writer, reader in (curve(WRITER), plain("reader")), (plain("writer"), curve(READER)):
        subscriber = connect(zmq.SUB, "XPUB", reader | pings)
        for kind, port in (zmq.PUB, "XSUB"), (zmq.PUSH, "PULL"):
            publisher = connect(kind, port, writer | pings)
            meet(publisher, subscriber)
            for frames in SHAPES * 5:
                publisher.send_multipart(frames)
            for frames in SHAPES * 5:
                expect(subscriber, frames)
            publisher.close()


def push_and_leave() -> None:
    """Sends numbered messages, among others that the writer may not, and exits at once."""
    publisher = connect(zmq.PUSH, "PULL", curve(WRITER) | {"linger": PATIENCE_MS})
    for number in range(2000):
        publisher.send_multipart([b"secret", b"no"])
        publisher.send_multipart([b"news", b"%d" % number])
    publisher.close()
    context.term()


def refusals() -> None:
    """Each mistake shows on the socket's monitor as it would against libzmq."""
    stranger, stranger_secret = zmq.curve_keypair()
    expect_failure(curve(stranger_secret), zmq.EVENT_HANDSHAKE_FAILED_AUTH, 400)
    expect_failure(plain("reader", "hunter2"), zmq.EVENT_HANDSHAKE_FAILED_AUTH, 400)
    expect_failure(plain("reader", "writer-token"), zmq.EVENT_HANDSHAKE_FAILED_AUTH, 400)
    expect_failure(plain("hunter2", "reader-token"), zmq.EVENT_HANDSHAKE_FAILED_AUTH, 400)
    expect_failure(curve(READER, server=stranger), zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL)
    expect_failure(curve(WRITER), zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL)
    posing = curve(stranger_secret) | {"curve_publickey": zmq.curve_public(READER)}
    expect_failure(posing, zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL)


def mismatch() -> None:
    """The fifth argument names a mechanism that the broker does not take."""
    options: dict[str, Options] = {"NULL": {}, "PLAIN": plain("reader"), "CURVE": curve(READER)}
    socket, monitor = watch(zmq.SUB, "XPUB", options[sys.argv[5]])
    assert recv_monitor_message(monitor)["event"] != zmq.EVENT_HANDSHAKE_SUCCEEDED
    socket.close()


def limit() -> None:
    """A PUSH socket over its user's limit keeps its message until there is room."""
    subscriber = connect(zmq.SUB, "XPUB", curve(READER))
    first = connect(zmq.PUSH, "PULL", curve(WRITER))
    meet(first, subscriber, b"news")
    second, monitor = watch(zmq.PUSH, "PULL", plain("writer"))
    second.send_multipart([b"news", b"kept"])
    for _ in range(2):
        expect_event(monitor, zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL)
    first.close()
    expect(subscriber, [b"news", b"kept"])


def withdrawn() -> None:
    """The reader's key is withdrawn once a native client has had "now", and its password is not."""
    by_key, monitor = watch(zmq.SUB, "XPUB", curve(READER))
    by_key.subscribe(b"")
    by_password, bystander = watch(zmq.SUB, "XPUB", plain("reader"))
    by_password.subscribe(b"")
    publisher = connect(zmq.PUSH, "PULL", curve(WRITER))
    meet(publisher, by_key, b"news/key")
    meet(publisher, by_password, b"news/password")
    publisher.send_multipart([b"now", b""])
    expect_event(monitor, zmq.EVENT_HANDSHAKE_SUCCEEDED)
    expect_event(monitor, zmq.EVENT_HANDSHAKE_FAILED_AUTH, 400)
    publisher.send_multipart([b"news", b"later"])
    expect(by_password, [b"now", b""])
    expect(by_password, [b"news", b"later"])
    expect_event(bystander, zmq.EVENT_HANDSHAKE_SUCCEEDED)
    assert not bystander.poll(0), "the socket with the password was disconnected"
    while by_key.poll(0):
        assert by_key.recv_multipart() != [b"news", b"later"]


def authenticate(handler: zmq.Socket) -> None:
    """Answers ZAP requests, and lets only the broker in."""
    known = [b"CURVE", z85.decode(SERVER)], [b"PLAIN", b"tandem", b"open sesame"]
    while True:
        request = handler.recv_multipart()
        status = b"200" if request[5:] in known else b"400"
        handler.send_multipart([*request[:2], status, b"", b"", b""])


def taps() -> None:
    """Binds a CURVE server, a PLAIN one, and a CURVE one that the broker takes for NULL."""
    handler = context.socket(zmq.REP)
    handler.bind("inproc://zeromq.zap.01")
    threading.Thread(target=authenticate, args=[handler], daemon=True).start()
    as_curve: Options = {"curve_server": 1, "curve_secretkey": WRITER}
    as_plain: Options = {"plain_server": 1}
    publishers = [make(zmq.PUB, options) for options in (as_curve, as_plain, as_curve)]
    for publisher, address in zip(publishers, sys.argv[5:]):
        publisher.bind("tcp://" + address)
    subscriber = connect(zmq.SUB, "XPUB", curve(READER))
    for publisher in publishers[:2]:
        meet(publisher, subscriber)
        for frames in SHAPES:
            publisher.send_multipart(frames)
        for frames in SHAPES:
            expect(subscriber, frames)
    publishers[0].send_multipart([b"ready", b""])
    while subscriber.recv_multipart()[0] != b"done":
        pass
    os._exit(0)  # The handler's thread still uses the context.


if __name__ == "__main__":
    globals()[sys.argv[1]]()
