"""A publisher or a subscriber for test_guarantees.py, which runs until its standard input ends.

It prints what it calls and sees, a line of JSON for each, with the fields of props/history.
"""

import asyncio
import itertools
import json
import sys
import threading
import time
import zlib

import tandem

NEVER = (2**63 - 1) // 2
PENDING, OK = 0, 1
# All processes share this clock.
now = time.monotonic_ns


def tell(kind, **fields):
    print(json.dumps([kind, fields]), flush=True)


def name(peer):
    return f"{peer:016x}" if peer else "broker"


def see(message):
    identity = {"Publisher": name(message.publisher), "Sequence": message.sequence}
    tell("seen", At=now(), ID=identity, Topic=message.topic, Digest=zlib.crc32(message.payload))


def see_event(event):
    fields = {"Kind": event.kind.value, "Peer": name(event.peer), "Topic": event.topic}
    tell("seen", At=now(), Event={**fields, "Count": event.count, "Cause": event.cause})


def subscribed(client, begin):
    tell("call", Op="Subscribe", Begin=begin, End=now(), Outcome=OK, Filters=[{"Pattern": "#"}])
    tell("ready", ID=name(client.id))


def subscribe(address):
    with tandem.connect(address) as client:
        begin = now()
        sub = client.subscribe("#", on_event=see_event, stall=600)
        subscribed(client, begin)
        threading.Thread(target=lambda: (sys.stdin.read(), sub.close())).start()
        for message in sub:
            see(message)


async def subscribe_in_loop(address):
    async with tandem.aio.connect(address) as client:
        begin = now()
        await client.subscribe("#", see, on_event=see_event, stall=600)
        subscribed(client, begin)
        await asyncio.to_thread(sys.stdin.read)


def publish(address):
    ended = threading.Event()
    threading.Thread(target=lambda: (sys.stdin.read(), ended.set())).start()
    client = tandem.connect(address)
    tell("ready", ID=name(client.id))
    for sequence in itertools.takewhile(lambda _: not ended.wait(0.002), itertools.count(1)):
        # Every tenth payload is large enough to be lent to the receiver's extension.
        topic, payload = f"t/{sequence % 2}", b"%8d" % sequence * (1 if sequence % 10 else 3000)
        call = {"Begin": now(), "Topic": topic, "Sequence": sequence, "Digest": zlib.crc32(payload)}
        tell("publish", **call, End=NEVER, Outcome=PENDING)
        client.publish(topic, payload)
        tell("publish", **call, End=now(), Outcome=OK)
    begin = now()
    client.close(None)
    tell("call", Op="Close", Begin=begin, End=now(), Outcome=OK)


if __name__ == "__main__":
    role, broker = sys.argv[1:]
    if role == "subscribe_in_loop":
        asyncio.run(subscribe_in_loop(broker))
    else:
        {"publish": publish, "subscribe": subscribe}[role](broker)
