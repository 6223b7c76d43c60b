"""Measures the Python package beside pyzmq, on loopback, and prints a table in Markdown.

    python3 ci/bench/python/beside_pyzmq.py --tandem ./tandem

Both packages must be installed. Each side of a trial is a process of its own, as is the broker
or the proxy. The contenders take turns, so that a slow minute of the machine hits them alike.
"""

import argparse
import contextlib
import multiprocessing
import re
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import zmq

import tandem

SIZES = {"64 B": 64, "1 MB": 1_000_000}
BATCH = 256
# A trial that is still running this long after its time has hung.
OVERTIME = 30
PROCESSES = multiprocessing.get_context("spawn")


@dataclass
class Trial:
    """What both sides of a trial know. The way out is direction 0, and the way back is 1."""

    contender: str
    routed: bool
    size: int
    seconds: float
    addresses: list[str]
    ready: Any
    figures: Any


class Tandem:
    """One side's use of Tandem. A payload of one byte ends a trial."""

    def __init__(self, trial: Trial, side: int) -> None:
        self.client = tandem.connect(trial.addresses[0])
        self.sub = self.client.subscribe(f"to/{side}", stall=OVERTIME)
        self.topic, self.batched = f"to/{1 - side}", trial.contender == "Tandem in batches"
        trial.ready.wait()
        self.client.register(self.topic)

    def send(self, payload: bytes, count: int = 1) -> None:
        publish, topic = self.client.publish, self.topic
        if self.batched:
            self.client.publish_batch([(topic, payload)] * count)
        else:
            for _ in range(count):
                publish(topic, payload)

    def receive(self) -> Any:
        return self.sub.receive().payload

    def drain(self) -> int:
        count, receive = 0, self.sub.receive
        while not self.batched and len(receive().payload) > 1:
            count += 1
        while self.batched:
            for message in self.sub.receive_batch(BATCH):
                if len(message.payload) == 1:
                    return count
                count += 1
        return count

    def close(self) -> None:
        self.client.close()


class TandemRequests(Tandem):
    """One side's use of request and reply, in place of a topic for each way."""

    last = tandem.Message("")

    def send(self, payload: bytes, count: int = 1) -> None:
        if self.last.reply_to:
            self.client.reply(self.last, payload)
        elif len(payload) > 1:
            self.client.request(self.topic, payload)
        else:
            self.client.publish(self.topic, payload)

    def receive(self) -> Any:
        if self.topic == "to/0":  # The asking side has had its reply from send.
            self.last = self.sub.receive()
        return self.last.payload


class ZeroMQ:
    """One side's use of pyzmq, at its quickest: one frame, with no frame for a topic."""

    def __init__(self, trial: Trial, side: int) -> None:
        self.context, self.copy = zmq.Context(), trial.contender == "pyzmq"
        self.out, self.into = publisher_socket(self.context), self.context.socket(zmq.SUB)
        self.into.subscribe(b"")
        if trial.routed:
            self.out.connect(trial.addresses[2 * side])
        else:
            self.out.bind(trial.addresses[2 * side + 1])
        self.into.connect(trial.addresses[2 * (1 - side) + 1])
        self.out.recv()  # This is the other side's subscription.
        trial.ready.wait()

    def send(self, payload: bytes, count: int = 1) -> None:
        send, copy = self.out.send, self.copy
        for _ in range(count):
            send(payload, 0, copy)

    def receive(self) -> Any:
        return self.into.recv(0, self.copy)

    def drain(self) -> int:
        count, receive, copy = 0, self.into.recv, self.copy
        while len(receive(0, copy)) > 1:
            count += 1
        return count

    def close(self) -> None:
        self.context.destroy(linger=1000)


def publisher_socket(context: Any) -> Any:
    """Returns a socket that blocks where PUB would drop, as Tandem does."""
    publisher = context.socket(zmq.XPUB)
    publisher.setsockopt(zmq.XPUB_NODROP, 1)
    return publisher


def proxy(front_address: str, back_address: str) -> None:
    context = zmq.Context()
    front, back = context.socket(zmq.XSUB), publisher_socket(context)
    front.bind(front_address)
    back.bind(back_address)
    zmq.proxy(front, back)


def stream(trial: Trial, peer: Tandem | ZeroMQ, side: int) -> None:
    """Gives the messages a second, from the first send to word of the last arrival."""
    if side == 1:
        peer.send(b"%d." % peer.drain())
        return
    payload, burst = bytes(trial.size), BATCH if trial.size < 1000 else 8
    began, sent = time.perf_counter(), 0
    while time.perf_counter() < began + trial.seconds:
        peer.send(payload, burst)
        sent += burst
    peer.send(b".")
    arrived = int(bytes(peer.receive())[:-1])
    if arrived != sent:
        raise RuntimeError(f"{trial.contender} delivered {arrived} of {sent} messages")
    trial.figures.put(sent / (time.perf_counter() - began))


def echo(trial: Trial, peer: Tandem | ZeroMQ, side: int) -> None:
    """Gives the median round trip in microseconds."""
    if side == 1:
        while len(received := peer.receive()) > 1:
            peer.send(received)
        return
    payload, trips, end = bytes(trial.size), [], time.perf_counter() + trial.seconds
    while (began := time.perf_counter()) < end:
        peer.send(payload)
        peer.receive()
        trips.append(time.perf_counter() - began)
    peer.send(b".")
    trial.figures.put(statistics.median(trips) * 1e6)


Work = Callable[[Trial, Tandem | ZeroMQ, int], None]


def play(work: Work, trial: Trial, side: int) -> None:
    kind = TandemRequests if trial.contender == "Tandem by request" else Tandem
    ours = trial.contender.startswith("Tandem")
    peer: Tandem | ZeroMQ = kind(trial, side) if ours else ZeroMQ(trial, side)
    work(trial, peer, side)
    trial.ready.wait()
    peer.close()


def free_addresses(count: int) -> list[str]:
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        addresses = [f"tcp://127.0.0.1:{one.getsockname()[1]}" for one in held]
    return addresses


@contextlib.contextmanager
def started(target: Callable[..., None], *arguments: object) -> Iterator[Any]:
    process = PROCESSES.Process(target=target, args=arguments)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def measure(work: Work, trial: Trial, binary: str) -> float:
    with contextlib.ExitStack() as stack:
        if trial.contender.startswith("Tandem"):
            broker = stack.enter_context(subprocess.Popen([
                binary, "broker", "--listen", trial.addresses[0], "--grace", "1ms",
                "--mode", "routing" if trial.routed else "direct", "--log-level", "error",
            ], stderr=subprocess.DEVNULL))
            stack.callback(broker.kill)
        elif trial.routed:
            stack.enter_context(started(proxy, *trial.addresses[:2]))
            stack.enter_context(started(proxy, *trial.addresses[2:]))
        sides = [stack.enter_context(started(play, work, trial, side)) for side in (0, 1)]
        figure: float = trial.figures.get(timeout=trial.seconds + OVERTIME)
        for process in sides:
            process.join(OVERTIME)
    return figure


def contenders(work: Work, size: int) -> list[str]:
    """Returns the two that the target compares, and then a variant that matters at this size."""
    if size > 1000:
        return ["Tandem", "pyzmq", "pyzmq without copying"]
    return ["Tandem", "pyzmq", "Tandem in batches" if work is stream else "Tandem by request"]


def row(title: str, work: Work, routed: bool, size: int, options: argparse.Namespace) -> str:
    figures: dict[str, list[float]] = {name: [] for name in contenders(work, size)}
    for _ in range(options.rounds):
        for name, found in figures.items():
            trial = Trial(name, routed, size, options.seconds, free_addresses(4),
                          PROCESSES.Barrier(2), PROCESSES.Queue())
            found.append(measure(work, trial, options.tandem))
    cells = {
        name: f"{statistics.median(found):,.0f} ({min(found):,.0f}–{max(found):,.0f})"
        for name, found in figures.items()
    }
    ours, theirs = cells.pop("Tandem"), cells.pop("pyzmq")
    ratio = statistics.median(figures["Tandem"]) / statistics.median(figures["pyzmq"])
    met = "yes" if (ratio >= 1 if work is stream else ratio <= 1) else "**no**"
    others = "; ".join(f"{name} {cell}" for name, cell in cells.items())
    return f"| {title} | {ours} | {theirs} | {ratio:.2f} | {met} | {others} |"


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures the Python package beside pyzmq.")
    parser.add_argument("--tandem", default="tandem", help="the command that runs the broker")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1, help="the length of a trial")
    parser.add_argument("--only", default="", help="a regular expression for the rows to run")
    options = parser.parse_args()
    print("| Work | Tandem | pyzmq | Ratio | Met | Also |\n|---|--:|--:|--:|---|---|")
    for unit, work in ("messages a second", stream), ("round trip in µs", echo):
        for label, size in SIZES.items():
            for path, routed in ("Direct", False), ("Routing", True):
                title = f"{path}, {label}, {unit}"
                if re.search(options.only, title):
                    print(row(title, work, routed, size, options), flush=True)


if __name__ == "__main__":
    main()
