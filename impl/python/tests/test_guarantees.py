"""Histories of Python processes, with kills and a restart, before the guarantees' checkers."""

import contextlib
import json
import subprocess
import sys
import tempfile
import threading

import pytest

import actor
from actor import NEVER, now
from support import PATIENCE, wait_until

# These are values of history.FaultKind.
KILL, OUTAGE = 5, 7


class Actor:
    """A process that runs actor.py, and what it has reported."""

    def __init__(self, stack, name, role, address):
        self.name, self.id, self.end = name, None, NEVER
        self.calls, self.published, self.seen = [], {}, []
        self.process = subprocess.Popen(
            [sys.executable, actor.__file__, role, address],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
        )
        stack.enter_context(self.process)
        self.reader = threading.Thread(target=self.read)
        self.reader.start()
        stack.callback(self.kill)
        wait_until(lambda: self.id)

    def read(self):
        for line in self.process.stdout:
            if not line.endswith(b"\n"):  # The process was killed in the middle of it.
                break
            kind, fields = json.loads(line)
            if kind == "ready":
                self.id = fields["ID"]
            elif kind == "publish":
                self.published[fields["Sequence"]] = fields
            else:
                (self.seen if kind == "seen" else self.calls).append(fields)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.end = min(self.end, now())
        self.reader.join()

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(PATIENCE) == 0
        self.reader.join()

    def newest(self, publisher):
        ids = (seen["ID"] for seen in reversed(self.seen) if "ID" in seen)
        return next((one["Sequence"] for one in ids if one["Publisher"] == publisher.id), 0)

    def has_lost_contact(self, publisher):
        """Says whether the last word about a publisher is an interruption."""
        events = [seen["Event"] for seen in list(self.seen) if "Event" in seen]
        kinds = [event["Kind"] for event in events if event["Peer"] == publisher.id]
        return [kind for kind in kinds if kind != 1][-1:] == [2]

    def history(self):
        closes = [call["End"] for call in self.calls if call["Op"] == "Close"]
        subscription = {
            "Name": self.name, "QueueBytes": 2 << 20, "Stall": 600 * 10**9, "Calls": self.calls,
            "Seen": self.seen, "Ended": NEVER,
        }
        return {
            "ID": self.id, "Name": self.name, "Host": self.name, "Calls": self.calls,
            "Lifetime": {"End": min([self.end, *closes])},
            "Published": list(self.published.values()),
            "Subscriptions": [subscription] if self.seen else [],
        }


def await_flow(subscribers, publishers):
    for publisher in publishers:
        goal = len(publisher.published) + 30
        wait_until(lambda: all(one.newest(publisher) >= goal for one in subscribers))


def record(stack, start_broker, mode):
    # The path of a socket must be short, and pytest's folders are not.
    address = f"ipc://{stack.enter_context(tempfile.TemporaryDirectory())}/broker"
    faults = []

    @contextlib.contextmanager
    def fault(kind, host):
        begin = now()
        yield
        faults.append({"Kind": kind, "Hosts": [host], "Begin": begin, "End": now()})

    broker = start_broker("--mode", mode, "--listen", address)
    early = Actor(stack, "early", "subscribe", address)
    first, second = (Actor(stack, name, "publish", address) for name in ("first", "second"))
    await_flow([early], [first, second])
    subscribers = [early, Actor(stack, "late", "subscribe_in_loop", address)]
    await_flow(subscribers, [first, second])
    with fault(OUTAGE, "broker"):
        broker.kill()
        start_broker("--mode", mode, "--listen", address, "--grace", "500ms")
    await_flow(subscribers, [first, second])
    with fault(KILL, first.name):
        first.kill()
    third = Actor(stack, "third", "publish", address)
    await_flow(subscribers, [second, third])
    for publisher in second, third:
        publisher.finish()
        last = len(publisher.published)
        wait_until(lambda: all(one.newest(publisher) == last for one in subscribers))
    wait_until(lambda: all(one.has_lost_contact(first) for one in subscribers))
    for subscriber in subscribers:
        subscriber.finish()
    clients, end = [one.history() for one in (*subscribers, first, second, third)], now()
    return {"Mode": mode, "Clients": clients, "Faults": faults, "Calm": end, "End": end}


@pytest.mark.parametrize("mode", ["routing", "direct"])
def test_histories_pass_the_checkers_and_damaged_ones_do_not(commands, start_broker, mode):
    with contextlib.ExitStack() as stack:
        history = record(stack, start_broker, mode)

    def judge():
        verdict = subprocess.run(
            [commands / "judge"], input=json.dumps(history), text=True, capture_output=True)
        return verdict.returncode, verdict.stdout + verdict.stderr

    assert judge() == (0, "")
    subscription = history["Clients"][0]["Subscriptions"][0]
    seen = subscription["Seen"]
    last = max(i for i, one in enumerate(seen) if "ID" in one)
    for damage, damaged in {
        "a repeat": [*seen, seen[last]],
        "a changed payload": [*seen[:last], {**seen[last], "Digest": 0}, *seen[last + 1:]],
        "a silent loss": [one for one in seen if one.get("ID", {}).get("Publisher") !=
                          history["Clients"][-1]["ID"]],
    }.items():
        subscription["Seen"] = damaged
        assert judge()[0] == 1, damage
