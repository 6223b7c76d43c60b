"""Live messaging and requests, with the blocking client."""

import concurrent.futures
import gc
import logging
import queue
import threading
import time

import pytest

import tandem
from support import MODES, PATIENCE, payloads, wait_until

every_mode = pytest.mark.parametrize("broker", MODES, indirect=True)


@every_mode
def test_the_first_message_arrives(broker, client):
    with tandem.connect(broker.address) as other:
        sub = client.subscribe("prices/#")
        other.publish("prices/eur", b"1.0842")
        message = sub.receive(timeout=PATIENCE)
        assert (message.topic, message.payload) == ("prices/eur", b"1.0842")
        assert message.id == (other.id, 1)
        assert other.mode in MODES
        assert abs(message.time.timestamp() - time.time()) < 10 * PATIENCE


@every_mode
@pytest.mark.parametrize("size, count", [(64, 100_000), (1_000_000, 40)])
def test_a_stream_passes_back_pressure_whole_and_in_order(broker, client, size, count):
    def payload(i):
        return b"%8d" % i * (size // 8)

    def publish():
        with tandem.connect(broker.address) as publisher:
            publisher.publish_batch(("t", payload(i)) for i in range(count // 2))
            for i in range(count // 2, count):
                publisher.publish("t", payload(i))

    sub = client.subscribe("t", stall=PATIENCE)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        published, received = pool.submit(publish), []
        while len(received) < count:
            received += [sub.receive(PATIENCE)]
            if len(received) < count:
                received += sub.receive_batch(100, PATIENCE)
        published.result()
    assert all(message.payload == payload(i) for i, message in enumerate(received))


def test_threads_that_share_a_subscription_get_each_message_once(client):
    sub, got, count = client.subscribe("t", stall=PATIENCE), [], 600

    def read():
        for message in sub:
            got.append(message.payload)

    sent = [b"%4d" % i * (i * 20 + 1) for i in range(count)]
    with concurrent.futures.ThreadPoolExecutor() as pool, sub:
        readers = [pool.submit(read) for _ in range(4)]
        client.publish_batch(("t", payload) for payload in sent)
        wait_until(lambda: len(got) >= count)
    assert [reader.result() for reader in readers] == [None] * 4
    assert sorted(got) == sent


def test_a_wait_ends_with_its_timeout_or_with_the_client(client):
    sub = client.subscribe("t")
    assert sub.try_receive() is None
    for timeout in 0, -1, 0.01:
        with pytest.raises(TimeoutError, match="subscription to 't'"):
            sub.receive(timeout)
    client.close()
    client.close()
    assert list(sub) == []
    for call in sub.receive, client.flush, lambda: client.publish("t", b""):
        with pytest.raises(tandem.ClosedError):
            call()


def test_a_callback_outlives_its_failure_and_may_end_its_subscription(client, caplog):
    got = []

    def handle(message):
        got.append(int(message.payload))
        if got[-1] == 2:
            sub.unsubscribe()

    sub = client.subscribe("t", handle)
    with pytest.raises(tandem.InvalidError, match="callback"):
        sub.receive(0)
    client.publish_batch(("t", payload) for payload in [b"1", b"x", b"2", b"3"])
    assert sub.join(PATIENCE)
    assert got == [1, 2]
    assert [record.exc_info[0] for record in caplog.records] == [ValueError]


def test_filters_change_while_it_runs(client):
    sub = client.subscribe(["a/#", tandem.Filter("b.*", "amqp")])
    sub.add_filters(tandem.Filter("c", "prefix"))
    client.publish("a/1", b"discarded")
    client.flush()
    sub.remove_filters("a/#")
    client.publish_batch([("a/1", b"a"), ("b.1", b"b"), ("cc", b"c")])
    assert payloads(sub, 2) == [b"b", b"c"]


def test_a_forgotten_subscription_ends(client):
    client.subscribe("t")
    gc.collect()

    def has_no_responder():
        with pytest.raises(tandem.Error) as raised:
            client.request("t", timeout=0.2)
        return raised.type is tandem.NoResponderError

    wait_until(has_no_responder)


def test_a_gap_is_logged_unless_it_is_handled(client, caplog):
    events = []
    handled = client.subscribe("#", on_event=events.append)
    unhandled = client.subscribe("t/#")
    client.publish("t/\x1b[2J", b"stale", expiry=1e-9)
    client.publish("t/x", b"fresh", expiry=PATIENCE)

    assert 0 < handled.receive(PATIENCE).remaining < PATIENCE
    assert events == [tandem.Event(tandem.EventKind.GAP, client.id, "t/\x1b[2J", 1)]
    assert not caplog.records

    assert payloads(unhandled, 1) == [b"fresh"]
    [record] = caplog.records
    assert (record.name, record.levelno, record.event) == ("tandem", logging.WARNING, events[0])
    assert "1 lost" in record.message and "\x1b" not in record.message


def test_a_gap_is_reported_with_no_message_behind_it(client):
    events = queue.Queue()
    client.subscribe("t", lambda message: None, on_event=events.put)
    client.publish("t", b"", expiry=1e-9)
    assert events.get(timeout=PATIENCE).count == 1


def arrive(client):
    """Returns once all that the client has published is in its subscriptions' queues."""
    with client.subscribe("marker") as marker:
        client.publish("marker", b"")
        marker.receive(PATIENCE)


def test_latest_skips_what_came_before_the_last_receive_too(client):
    events = []
    sub = client.subscribe("t", overflow="latest", on_event=events.append)
    for last in 9, 19:
        client.publish_batch(("t", b"%d" % i) for i in range(last - 9, last + 1))
        arrive(client)
        seen = 1
        while sub.receive(PATIENCE).payload != b"%d" % last:
            seen += 1
        assert seen + sum(event.count for event in events) == 10
        assert seen < 10
        events.clear()


def test_an_urgent_message_passes_those_that_are_queued(broker):
    with tandem.connect(broker.address, urgency={"t/pose": 2}) as client:
        sub = client.subscribe("t/#", stall=PATIENCE)
        client.publish_batch([("t/frame", b"")] * 1000)
        assert sub.receive(PATIENCE).topic == "t/frame"
        client.publish("t/pose", b"")
        arrive(client)
        assert sub.receive(PATIENCE).topic == "t/pose"


def test_only_a_topic_that_may_wait_is_held_back(broker, client):
    sub = client.subscribe("#", stall=10 * PATIENCE, on_event=lambda event: None)
    with tandem.connect(broker.address, never_wait="free") as publisher, sub:
        with pytest.raises(tandem.TimeoutError) as raised:
            publisher.publish_batch([("held", bytes(100_000))] * 1000, timeout=0.5)
        assert raised.value.published < 1000
        assert not all(publisher.try_publish("held", bytes(100_000)) for _ in range(1000))
        for _ in range(100):
            publisher.publish("free", bytes(1_000_000), timeout=PATIENCE)
        assert publisher.try_publish("free", b"")


def test_an_error_in_a_batch_says_how_many_were_published(client):
    sub = client.subscribe("t")
    with pytest.raises(tandem.LimitError) as raised:
        client.publish_batch([("t", b"")] * 300 + [("t", bytes(client.max_payload + 1))])
    assert raised.value.published == 300
    assert client.publish_message(tandem.Message("t")).sequence == 301
    assert len(payloads(sub, 301)) == 301


def test_a_group_shares_its_messages(client):
    members = [client.subscribe("t", group="workers") for _ in range(2)]
    for job in b"1", b"2":
        client.publish("t", job)
        client.flush()
    assert sorted(member.receive(PATIENCE).payload for member in members) == [b"1", b"2"]


def test_a_late_subscriber_gets_the_retained_value(client):
    client.publish("config", b"kept", retain=True)
    late, declining = client.subscribe("config"), client.subscribe("config", retained=False)
    client.publish("config", b"live")
    first, second = late.receive(PATIENCE), late.receive(PATIENCE)
    assert [(m.payload, m.retained) for m in (first, second)] == [(b"kept", True), (b"live", False)]
    assert payloads(declining, 1) == [b"live"]


def test_the_registry_lists_a_registered_topic(client):
    client.register("a", "b")
    client.unregister("a")
    assert client.lookup("#") == ([tandem.Registration("b", client.id, "")], False)


@every_mode
def test_a_request_gets_its_reply(broker, client):
    def answer(request):
        client.reply_message(request, tandem.Message.from_json("", sum(request.json())))

    client.subscribe("sum", answer)
    client.subscribe("echo", lambda request: client.reply(request, request.payload))
    with tandem.connect(broker.address) as caller:
        assert caller.request("echo", b"hi", timeout=PATIENCE).payload == b"hi"
        question = tandem.Message.from_json("sum", [1, 2])
        assert caller.request_message(question, timeout=PATIENCE).json() == 3
        with pytest.raises(tandem.NoResponderError):
            caller.request("nobody", timeout=PATIENCE)


def test_an_unanswered_request_is_both_a_timeout_and_in_doubt(client):
    sub = client.subscribe("t", on_event=lambda event: None)

    def leaves_in_time():
        with pytest.raises(TimeoutError) as raised:
            client.request("t", timeout=0.1)
        return isinstance(raised.value, tandem.InDoubtError)

    with sub:
        wait_until(leaves_in_time)


def test_an_outage_is_reported_and_so_is_what_it_leaves_unconfirmed(broker):
    interrupted = threading.Event()

    def note(event):
        if (event.kind, event.peer) == (tandem.EventKind.INTERRUPTED, 0):
            interrupted.set()

    client = tandem.connect(broker.address, on_event=note)
    client.register("t")
    broker.kill()
    assert interrupted.wait(PATIENCE)
    client.publish_batch([("t", b"")] * 3)
    with pytest.raises(tandem.UnconfirmedError) as raised:
        client.close(timeout=0.05)
    assert raised.value.count == 3 and isinstance(raised.value, TimeoutError)


def test_connect_says_why_it_gave_up(tmp_path):
    def gives_the_cause():
        with pytest.raises(tandem.TimeoutError) as raised:
            tandem.connect(f"ipc://{tmp_path}/no", timeout=0.1)
        return "no such file" in str(raised.value)

    wait_until(gives_the_cause)
