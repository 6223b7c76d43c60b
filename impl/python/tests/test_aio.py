"""The client for asyncio."""

import asyncio
import functools
import gc
import os
import threading

import pytest

import tandem
from support import PATIENCE


def in_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), 2 * PATIENCE))
    return run


@in_loop
async def test_messages_come_by_receive_by_iterator_and_by_callback(broker):
    called = asyncio.Queue()
    async with tandem.aio.connect(broker.address) as client:
        sub = await client.subscribe("t")
        await client.subscribe("t", called.put)
        with pytest.raises(tandem.TimeoutError):
            await sub.receive(0.01)
        await client.publish("t", b"1")
        await client.publish_batch([("t", b"2"), ("t", b"3")])
        assert (await sub.receive()).payload == b"1"
        assert [message.payload for message in await sub.receive_batch(1)] == [b"2"]
        async for message in sub:
            assert message.payload == b"3"
            await sub.unsubscribe()
        assert [(await called.get()).payload for _ in range(3)] == [b"1", b"2", b"3"]
    while any(task.get_name().startswith("tandem") for task in asyncio.all_tasks()):
        await asyncio.sleep(0.005)


@in_loop
async def test_ten_thousand_waiting_calls_take_no_threads(broker):
    count, threads = 10_000, threading.active_count()
    async with await tandem.aio.connect(broker.address) as client:
        sub = await client.subscribe("echo", stall=PATIENCE)
        native_threads = len(os.listdir("/proc/self/task"))
        calls = [asyncio.create_task(client.request("echo", b"%d" % i)) for i in range(count)]
        requests = [await sub.receive() for _ in range(count)]
        assert threading.active_count() <= threads
        assert len(os.listdir("/proc/self/task")) < native_threads + os.cpu_count() + 50
        for request in requests:
            await client.reply(request, request.payload)
        replies = await asyncio.gather(*calls)
    assert [int(reply.payload) for reply in replies] == list(range(count))


@in_loop
async def test_a_cancelled_receive_loses_no_message(broker):
    async with tandem.aio.connect(broker.address) as client:
        sub = await client.subscribe("t")
        for i in range(300):
            receiving = asyncio.create_task(sub.receive())
            await asyncio.sleep(0)
            await client.publish("t", b"%d" % i)
            for _ in range(i % 30):
                await asyncio.sleep(0)
            message = await (sub.receive() if receiving.cancel() else receiving)
            assert int(message.payload) == i


@in_loop
async def test_a_busy_stream_leaves_other_tasks_their_turns(broker):
    async with tandem.aio.connect(broker.address) as client:
        await client.register("t")
        other = asyncio.create_task(asyncio.sleep(0))
        for _ in range(1000):
            await client.publish("t", b"")
        assert other.done()


@in_loop
async def test_closing_ends_the_waits_of_other_tasks(broker):
    client = await asyncio.create_task(tandem.aio.connect(broker.address))
    sub = await client.subscribe("t")
    waiting = asyncio.create_task(sub.receive())
    await asyncio.sleep(0)
    await client.close()
    with pytest.raises(tandem.ClosedError):
        await waiting


@in_loop
async def test_events_reach_coroutines(broker):
    gaps, news = asyncio.Queue(), asyncio.Queue()
    async with tandem.aio.connect(broker.address, on_event=news.put) as client:
        await client.subscribe("t", print, on_event=gaps.put)
        await client.publish("t", b"", expiry=1e-9)
        assert (await gaps.get()).kind is tandem.EventKind.GAP
        await client.flush()
        broker.kill()
        while (await news.get()).kind is not tandem.EventKind.INTERRUPTED:
            pass


@in_loop
async def test_a_queue_is_filled_and_drained(broker):
    async def handle(delivery):
        assert delivery.attempt > 1
        await delivery.ack()

    async with tandem.aio.connect(broker.address) as client:
        await client.create_queue(tandem.QueueConfig("q", "t", min_backoff=0.001))
        await asyncio.gather(*(client.publish_confirmed("t", b"") for _ in range(2)))
        await (await client.publish_pipelined("t", b"")).wait()
        await (await client.take("q")).ack()
        async with await client.consume("q", count=1) as consumer:
            async for delivery in consumer:
                await delivery.ack()
        await client.consume("q", handle)
        while (await client.queue("q")).totals.acked < 3:
            await asyncio.sleep(0.005)


def test_a_loop_that_has_ended_leaves_no_descriptor(broker):
    async def use():
        async with tandem.aio.connect(broker.address) as client:
            await client.flush()

    def descriptors_after(loops):
        for _ in range(loops):
            asyncio.run(use())
        gc.collect()
        return len(os.listdir("/proc/self/fd"))

    before = descriptors_after(1)
    assert descriptors_after(20) < before + 10
