"""Durable queues, with the blocking client."""

import dataclasses
import datetime
import gc
import math
import pickle

import pytest

import tandem
from support import PATIENCE, payloads, wait_until


def make_queue(client, **settings):
    return client.create_queue(tandem.QueueConfig("q", "jobs/#", min_backoff=0.001, **settings))


def test_a_queue_is_declared_described_and_deleted(client):
    binding = tandem.Binding("a.*", "amqp", {"k": "v"})
    made = client.create_queue(tandem.QueueConfig("q", [binding], retention=math.inf))
    assert (made.bindings, made.dead_letter) == ([binding], "q.dead")
    assert made.retention == tandem.FOREVER
    assert client.create_queue(made) == made
    changed = dataclasses.replace(made, max_messages=1)
    with pytest.raises(tandem.ExistsError):
        client.create_queue(changed)
    client.update_queue(changed)

    client.publish_confirmed("a.b", b"", attributes={"k": "v"}, mandatory=True)
    with pytest.raises(tandem.QueueFullError):
        client.publish_confirmed("a.b", b"", attributes={"k": "v"})
    with pytest.raises(tandem.UnroutableError):
        client.publish_confirmed("a.b", b"", mandatory=True)
    [info] = client.queues()
    assert (info.config, info.messages, info.totals.queued) == (changed, 1, 1)
    assert (client.purge_queue("q"), client.delete_queue("q")) == (1, 0)
    with pytest.raises(tandem.NotFoundError):
        client.queue("q")


def test_a_message_comes_again_until_it_is_acked_or_rejected(client):
    make_queue(client)
    stored = client.publish_confirmed(tandem.Message.from_json("jobs/1", 7), deduplication_key="k")
    assert client.publish_confirmed("jobs/1", b"7", deduplication_key="k") == stored
    with client.consume("q") as consumer:
        for attempt, verdict in enumerate(["nack", "requeue", "reject"], 1):
            delivery = consumer.receive(PATIENCE)
            assert (delivery.id, delivery.json(), delivery.attempt) == (stored, 7, attempt)
            getattr(delivery, verdict)()
        [dead] = client.peek_queue("q.dead")
        assert (dead.dead_letter_reason, dead.dead_letter_queue) == ("rejected", "q")
        assert dead.payload_bytes == 1

        assert client.redrive_queue("q") == 1
        delivery = consumer.receive(PATIENCE)
        with pytest.raises(tandem.InvalidError, match="copy"):
            pickle.loads(pickle.dumps(delivery)).ack()
        delivery.ack()
        with pytest.raises(tandem.StaleAckError):
            delivery.ack()
    consumer.close()
    with pytest.raises(tandem.EmptyError):
        client.take("q")


def test_pipelined_messages_are_stored_in_order(client):
    make_queue(client)
    sent = [b"%d" % i for i in range(5000)]
    confirmations = [client.publish_pipelined("jobs/1", one) for one in sent]
    ids = [confirmation.wait(PATIENCE) for confirmation in confirmations]
    assert ids == sorted(set(ids))
    got = []
    with client.consume("q", count=len(sent), prefetch=1000) as consumer:
        for delivery in consumer:
            got.append(delivery.payload)
            delivery.ack_nowait()
    assert got == sent
    assert client.queue("q").messages == 0


def test_a_higher_priority_goes_first(client):
    make_queue(client)
    for priority in 0, 9:
        client.publish_confirmed("jobs/1", b"%d" % priority, priority=priority)
    with client.consume("q", no_ack=True) as consumer:
        assert payloads(consumer, 2) == [b"9", b"0"]


def test_a_callback_that_raises_has_its_delivery_nacked(client, caplog):
    def handle(delivery):
        if delivery.attempt == 1:
            raise RuntimeError("not yet")
        delivery.ack()

    make_queue(client)
    client.consume("q", handle)
    client.publish_confirmed("jobs/1", b"")
    wait_until(lambda: client.queue("q").totals.acked == 1)
    assert "not yet" in caplog.text


def test_a_delivery_keeps_its_consumer_open(client):
    make_queue(client)
    client.publish_confirmed("jobs/1", b"")
    delivery = client.consume("q").receive(PATIENCE)
    gc.collect()
    delivery.ack()
    assert client.queue("q").messages == 0


def test_acks_go_together_with_others_with_publishes_or_from_another_client(broker, client):
    make_queue(client)
    for _ in range(5):
        client.publish_confirmed("jobs/in", b"in")
    loan = client.take("q").set_deadline(PATIENCE)
    with tandem.connect(broker.address) as other:
        other.extend_loans(2 * PATIENCE, loan)
        other.answer_loans("ack", loan)
    with client.consume("q", count=4) as consumer:
        first, second, third, fourth = consumer
        consumer.ack(first, second)
        [stored] = client.commit([("jobs/out", b"out")], [third, fourth.set_deadline(PATIENCE)])
    assert [(one.id, one.payload) for one in client.peek_queue("q")] == [(stored, b"out")]


def test_a_queue_goes_back_to_any_kind_of_position(client):
    make_queue(client, keep_acked=True)
    ids = [client.publish_confirmed("jobs/1", b"") for _ in range(3)]
    client.take("q").ack()
    client.create_snapshot("q", "second")
    assert [snapshot.name for snapshot in client.snapshots("q")] == ["second"]
    positions = "end", "start", "second", ids[2], datetime.datetime(2020, 1, 1)
    assert [client.seek_queue("q", to) for to in positions] == [0, 3, 2, 1, 3]
    client.delete_snapshot("q", "second")
    assert client.snapshots("q") == []


def test_a_broker_without_a_disk_says_so(start_broker):
    with tandem.connect(start_broker().address) as client:
        with pytest.raises(tandem.UnavailableError, match="--data"):
            make_queue(client)
