"""Sockets of libzmq that each know one member of a cluster, and stay with it.

The arguments are the members to use. Each gets a PUSH and a SUB socket. Every
SUB socket must get all that each PUSH socket sends, once and in order, both
before and after the leader changes.
"""

import os
import sys

import zmq

PATIENCE_MS = 60_000
COUNT = 5_000

context = zmq.Context()


def connect(kind: int, ports: str, member: str) -> zmq.Socket:
    socket = context.socket(kind)
    socket.rcvtimeo = PATIENCE_MS
    socket.sndhwm = 0
    socket.connect(os.environ[ports].split(",")["abc".index(member)])
    return socket


members = sys.argv[1:]
pushers = {member: connect(zmq.PUSH, "PULL", member) for member in members}
subscribers = [connect(zmq.SUB, "XPUB", member) for member in members]
cues = connect(zmq.SUB, "XPUB", members[0])
cues.subscribe(b"cue")
for subscriber in subscribers:
    subscriber.subscribe(b"stock")

for stage in b"before", b"after":
    while cues.recv_multipart() != [b"cue", stage]:
        pass
    # Nothing confirms a subscription, so each socket is probed until it answers.
    for subscriber in subscribers:
        while True:
            pushers[members[0]].send_multipart([b"stock", b"?"])
            if subscriber.poll(10):
                break
    wanted = [b"%s %d" % (stage, number) for number in range(COUNT)]
    for payload in wanted:
        for member, pusher in pushers.items():
            topic = b"stock" if member == members[0] else b"stock/" + member.encode()
            pusher.send_multipart([topic, payload])
    for subscriber in subscribers:
        got: dict[bytes, list[bytes]] = {}
        while sum(map(len, got.values())) < COUNT * len(members):
            topic, payload = subscriber.recv_multipart()
            if payload != b"?":
                got.setdefault(topic, []).append(payload)
        assert list(got.values()) == [wanted] * len(members), got
    pushers[members[0]].send_multipart([b"done", stage])

pushers[members[0]].close(linger=PATIENCE_MS)
context.destroy(linger=0)
