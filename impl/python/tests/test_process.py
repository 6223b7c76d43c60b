"""Signals, threads, exit, fork and spawn."""

import multiprocessing
import signal
import sys
import threading

import pytest

import tandem
from support import PATIENCE, payloads


def outcome(program):
    printed, errors = program.communicate(timeout=PATIENCE)
    return program.returncode, printed, errors


# The program says that it is ready from another thread, once the main one is inside the package.
INTERRUPTED = """
import asyncio, signal, threading, time, traceback
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
client = tandem.connect(address)
client.create_queue(tandem.QueueConfig("q", "q"))
sub, consumer = client.subscribe("t", stall=600), client.consume("q")
served = client.subscribe("other", print)

async def receive():
    # Python misses a signal that comes just before its loop sleeps, until the loop next wakes.
    def wake():
        asyncio.get_running_loop().call_later(0.1, wake)
    wake()
    async with tandem.aio.connect(address) as client:
        await (await client.subscribe("t")).receive()

def flood():
    while True:
        client.publish("t", bytes(100_000))

def announce(main=threading.main_thread().ident):
    def names():
        return [frame.name for frame in traceback.extract_stack(sys._current_frames()[main])]
    while {waits_in!r} not in names():
        time.sleep(0.005)
    print("waiting")

threading.Thread(target=announce).start()
try:
    {wait}
except KeyboardInterrupt:
    sub.close()
    with client.subscribe("after") as after:
        client.publish("after", b"interrupted")
        print(after.receive().text())
"""


@pytest.mark.parametrize("wait, waits_in", [
    ("sub.receive()", "_wait"),
    ("list(sub)", "_wait"),
    ("consumer.receive(600)", "_wait"),
    ("served.join()", "_join"),
    ("client.request('t')", "finish"),
    ("flood()", "finish"),
    ("tandem.connect('ipc://' + os.devnull + '/none', timeout=None)", "finish"),
    ("asyncio.run(receive())", "select"),
])
def test_ctrl_c_ends_a_wait_and_leaves_the_client_usable(run_program, wait, waits_in):
    program = run_program(INTERRUPTED.format(wait=wait, waits_in=waits_in))
    assert program.stdout.readline() == "waiting\n"
    program.send_signal(signal.SIGINT)
    assert outcome(program)[:2] == (0, "interrupted\n")


def test_a_wait_releases_the_gil(client):
    # With this interval, the other thread runs only if the waiting one lets go of the GIL.
    interval = sys.getswitchinterval()
    sub, go = client.subscribe("t"), threading.Event()
    sys.setswitchinterval(10 * PATIENCE)
    try:
        def serve():
            go.wait()
            client.publish("t", b"ran")
            client.reply(questions.receive(PATIENCE), b"ran again")

        questions, other = client.subscribe("ask"), threading.Thread(target=serve)
        other.start()
        go.set()
        assert payloads(sub, 1) == [b"ran"]
        assert client.request("ask", timeout=PATIENCE).payload == b"ran again"
        other.join()
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("source", ["""
import threading
client = tandem.connect(address)
client.subscribe("t", lambda message: None)
threading.Thread(target=list, args=[client.subscribe("idle")], daemon=True).start()
for i in range(20_000):
    client.publish("t", b"%d" % i)
""", """
import asyncio
async def main():
    client = await tandem.aio.connect(address)
    await client.subscribe("t", lambda message: None)
    await client.publish_batch(("t", b"%d" % i) for i in range(20_000))
asyncio.run(main())
"""], ids=["blocking", "asyncio"])
def test_a_program_that_never_closes_ends_cleanly_and_loses_nothing(client, run_program, source):
    sub = client.subscribe("t", stall=PATIENCE)
    program = run_program("tandem._base.EXIT_TIMEOUT = 60" + source)
    assert payloads(sub, 20_000) == [b"%d" % i for i in range(20_000)]
    assert outcome(program) == (0, "", "")


def test_an_exit_without_the_broker_reports_the_loss(broker, run_program):
    program = run_program("""
tandem._base.EXIT_TIMEOUT = 0.1
client = tandem.connect(address)
client.register("t")
print("ready")
sys.stdin.read()
client.publish("t", b"")
""")
    assert program.stdout.readline() == "ready\n"
    broker.kill()
    status, _, errors = outcome(program)
    assert status == 0 and "at exit" in errors and "Traceback" not in errors


def test_a_killed_program_leaves_its_will(client, run_program):
    sub = client.subscribe("state")
    program = run_program("""
tandem.connect(address, will=tandem.Message("state", b"offline"))
os.kill(os.getpid(), 9)
""")
    assert payloads(sub, 1) == [b"offline"]
    assert outcome(program)[0] == -signal.SIGKILL


def test_a_forked_child_gets_an_error_and_the_parent_goes_on(run_program):
    program = run_program("""
import asyncio
client = tandem.connect(address)
sub = client.subscribe("t")
if os.fork() == 0:
    for call in [
        lambda: client.publish("t", b""), sub.receive, client.flush, client.close,
        lambda: tandem.connect(address), lambda: asyncio.run(tandem.aio.connect(address)),
    ]:
        try:
            call()
        except tandem.ForkError as error:
            print("spawn" in str(error))
    sys.exit(7)
print(os.waitstatus_to_exitcode(os.wait()[1]))
client.publish("t", b"parent")
print(sub.receive().text())
""")
    status, printed, errors = outcome(program)
    assert (status, printed.split()) == (0, ["True"] * 6 + ["7", "parent"])
    assert "Traceback" not in errors


def test_a_worker_forked_before_the_first_connect_works_and_is_flushed(client, run_program):
    sub = client.subscribe("t", stall=PATIENCE)
    program = run_program("""
import multiprocessing
tandem._base.EXIT_TIMEOUT = 60
def work():
    tandem.connect(address).publish_batch([("t", bytes(1000))] * 5000)
multiprocessing.get_context("fork").Process(target=work).start()
""")
    assert len(payloads(sub, 5000)) == 5000
    assert outcome(program) == (0, "", "")


def ask(address, topic):
    with tandem.connect(address) as client:
        return client.request(topic, b"hello", timeout=PATIENCE)


def test_spawned_workers_return_messages_and_errors(broker, client):
    client.subscribe("upper", lambda request: client.reply(request, request.payload.upper()))
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        replies = pool.starmap(ask, [(broker.address, "upper")] * 4)
        with pytest.raises(tandem.NoResponderError):
            pool.apply(ask, (broker.address, "nobody"))
    assert [reply.payload for reply in replies] == [b"HELLO"] * 4
