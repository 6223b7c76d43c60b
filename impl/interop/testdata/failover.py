"""A PUB and a SUB socket of libzmq, each connected to every member of a cluster."""

import os

import zmq

PATIENCE_MS = 60_000
COUNT = 100

context = zmq.Context()


def connect(kind: int, ports: str) -> zmq.Socket:
    socket = context.socket(kind)
    socket.rcvtimeo = PATIENCE_MS
    for address in os.environ[ports].split(","):
        socket.connect(address)
    return socket


publisher = connect(zmq.PUB, "XSUB")
subscriber, cues = connect(zmq.SUB, "XPUB"), connect(zmq.SUB, "XPUB")
subscriber.subscribe(b"stock")
cues.subscribe(b"cue")

for stage in b"before", b"after":
    while cues.recv_multipart() != [b"cue", stage]:
        pass
    while not subscriber.poll(10):
        publisher.send_multipart([b"stock", b"?"])
    wanted = [[b"stock", b"%s %d" % (stage, number)] for number in range(COUNT)]
    for frames in wanted:
        publisher.send_multipart(frames)
    got: list[list[bytes]] = []
    while len(got) < COUNT:
        if (frames := subscriber.recv_multipart())[1] != b"?":
            got.append(frames)
    assert got == wanted, got

context.destroy(linger=0)
