"""Tandem's client for asyncio, with the same methods as the blocking one and no threads.

    async with tandem.aio.connect("127.0.0.1:5555") as client:
        sub = await client.subscribe("prices/#")
        await client.publish("prices/eur", b"1.0842")
        async for message in sub:
            ...

Callbacks and event handlers run in the loop, and may be coroutine functions.
"""

import asyncio
import contextlib
import inspect
from collections.abc import Callable, Coroutine, Generator, Iterable
from typing import Any, Generic, ParamSpec, TypeVar

from . import _live, _queues
from ._base import (
    CALLBACK_GRACE, DEFAULT_TIMEOUT, BaseClient, BaseDelivery, Opened, Resource, publishing,
    report_closing, timeout_after,
)
from ._call import Call, Deadline, described_by, nothing
from ._errors import ClosedError, Error, InvalidError, TimeoutError
from ._events import dispatch, logger
from ._loop import awaitable, opening, run, turn_is_over
from ._message import Buffer, Message

__all__ = ["Client", "Confirmation", "Consumer", "Delivery", "Subscription", "connect"]

M = TypeVar("M", bound=Message)
P = ParamSpec("P")
Self = TypeVar("Self", bound="_Closable")


async def _settle(result: object) -> None:
    if inspect.isawaitable(result):
        await result


class _Closable(Resource):
    """What can be closed, and may have a task that calls the user's functions."""

    def __init__(self, opened: Opened) -> None:
        super().__init__(opened)
        # A client's set also has the tasks of its subscriptions and consumers.
        self._tasks: set[asyncio.Task[None]] = set()

    def _start(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async def serve() -> None:
            try:
                await work()
            except ClosedError:
                pass
            except Error as error:
                logger.error("the %s has ended: %s", self._subject, error)

        task = asyncio.create_task(serve(), name=f"tandem {self._subject}")
        for owner in self, self._client or self:
            owner._tasks.add(task)
            task.add_done_callback(owner._tasks.discard)

    async def _join(self, timeout: float | None) -> bool:
        others = self._tasks - {asyncio.current_task()}
        return not others or not (await asyncio.wait(others, timeout=timeout))[1]

    async def _next(self, kind: type, timeout: float | None, limit: int = 0) -> Any:
        """Waits for a message or, with a limit, for a list. It returns None after the timeout."""
        deadline = Deadline(timeout)
        while True:
            if turn_is_over():
                await asyncio.sleep(0)
            taken: Any = self._handle.take_many(kind, limit)
            if type(taken) is tuple:
                await self._dispatch(taken)
            elif taken is not None:
                return taken
            elif (left := deadline.left()) > 0:
                with contextlib.suppress(TimeoutError):
                    await run(Call(self._handle, "wait", left, nothing))
            else:
                return None

    async def _dispatch(self, event: Any) -> None:
        try:
            await _settle(dispatch(event, self._on_event, self._subject))
        except Exception:
            if asyncio.current_task() not in self._tasks:
                raise
            logger.exception("a handler of the %s failed", self._subject)

    async def close(self, timeout: float | None = DEFAULT_TIMEOUT) -> None:
        """Ends it, and its waits in other tasks. No callback starts after this returns."""
        try:
            await run(self._closing(timeout))
        finally:
            await self._join(CALLBACK_GRACE)

    async def __aenter__(self: Self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            await self.close(timeout_after(error))
        except Error as failure:
            report_closing(failure, error, self._subject)


class _Source(_Closable, Generic[M]):
    """What messages are received from. A receive that is cancelled loses no message."""

    _kind: type[M]

    def __init__(self, opened: Opened) -> None:
        super().__init__(opened)
        if opened.callback is not None:
            self._start(self._serve)

    async def _serve(self) -> None:
        assert self._callback is not None
        while True:
            message = await self._next(self._kind, None)
            try:
                await _settle(self._callback(message))
            except Exception:
                logger.exception("the callback of the %s failed on %r", self._subject, message)
                await self._failed(message)

    async def _failed(self, message: M) -> None:
        """Deals with a message for which the callback has raised."""

    async def receive(self, timeout: float | None = None) -> M:
        """Returns the next message. It raises TimeoutError, or ClosedError after the end."""
        self._check_readable()
        message: M | None = await self._next(self._kind, timeout)
        if message is None:
            raise self._timed_out()
        return message

    async def try_receive(self) -> M | None:
        """Returns the next message if one has come, and otherwise None."""
        self._check_readable()
        message: M | None = await self._next(self._kind, 0)
        return message

    def __aiter__(self) -> "_Source[M]":
        return self

    async def __anext__(self) -> M:
        try:
            return await self.receive()
        except ClosedError:
            raise StopAsyncIteration from None

    async def join(self, timeout: float | None = None) -> bool:
        """Waits for as long as messages go to the callback, and says whether that has ended."""
        return await self._join(timeout)


class Subscription(_Source[Message]):
    """The messages that match some filters: from receive(), by async for, or by callback."""

    _kind = Message

    add_filters = awaitable(_live.add_filters)
    remove_filters = awaitable(_live.remove_filters)

    async def receive_batch(self, limit: int = 256, timeout: float | None = None) -> list[Message]:
        """Is receive() for the messages that have come together, at less cost for each."""
        self._check_readable()
        if limit < 1:
            raise InvalidError(f"a batch needs room for a message, and its limit is {limit}")
        messages: list[Message] | None = await self._next(Message, timeout, limit)
        if messages is None:
            raise self._timed_out()
        return messages

    async def unsubscribe(self, timeout: float | None = DEFAULT_TIMEOUT) -> None:
        """Ends the subscription and discards its queue. It is the same as close()."""
        await self.close(timeout)


class Delivery(BaseDelivery):
    """A queue's message, which the consumer holds until it is answered."""

    ack = awaitable(_queues.ack)
    nack = awaitable(_queues.nack)
    requeue = awaitable(_queues.requeue)
    reject = awaitable(_queues.reject)
    set_deadline = awaitable(_queues.set_deadline)


class Consumer(_Source[Delivery]):
    """A share of a queue's messages. Closing it gives back those that are unanswered."""

    _kind = Delivery

    ack = awaitable(_queues.ack_many)

    async def _next(self, kind: type, timeout: float | None, limit: int = 0) -> Any:
        delivery = await super()._next(kind, timeout)
        if delivery is not None:
            delivery._consumer = self
        return delivery

    async def _failed(self, message: Delivery) -> None:
        with contextlib.suppress(Error):  # The callback may have answered before it failed.
            await message.nack()


class Confirmation(Resource):
    """The broker's answer to one message, still to come."""

    wait = awaitable(_queues.wait)


class Client(_Closable, BaseClient):
    """A connection to Tandem, from connect(). Timeouts are in seconds, and None is no limit."""

    def __init__(self, opened: Opened) -> None:
        super().__init__(opened)
        self._start(lambda: self._next(Message, None))  # A client gives nothing but events.

    async def close(self, timeout: float | None = DEFAULT_TIMEOUT) -> None:
        """Ends the client, and returns once the next hop has everything that it published.

        If the timeout passes first, the client ends anyway and this raises UnconfirmedError.
        """
        self._forget()
        await super().close(timeout)

    async def publish(
        self, topic: str, payload: Buffer, *, timeout: float | None = None, **fields: Any
    ) -> None:
        """Sends a copy of any buffer to every subscription that matches the topic.

        The buffer must not change until this returns. The fields are those of Message.
        """
        if turn_is_over():
            await asyncio.sleep(0)
        if fields or not self._publish(topic, payload):
            await run(publishing(self, Message(topic, payload, **fields), timeout))

    async def publish_batch(
        self, messages: Iterable[Message | tuple[str, Buffer]], *, timeout: float | None = None
    ) -> None:
        """Publishes messages in order, at less cost for each. An error has the count published."""
        await asyncio.sleep(0)
        for published, call in _live.publish_batch(self, messages, timeout):
            with _live.counting_from(published):
                await run(call)

    async def take(
        self, queue: str, *, no_ack: bool = False, max_hold: float = 0,
        timeout: float | None = None,
    ) -> Delivery:
        """Returns a queue's next message, or raises EmptyError if none is ready."""
        call = _queues.take(self, Delivery, queue, no_ack, max_hold, timeout)
        delivery: Delivery = await run(call)
        return delivery

    subscribe = opening(_live.subscribe, Subscription)
    consume = opening(_queues.consume, Consumer)
    publish_pipelined = opening(_queues.publish_pipelined, Confirmation)

    publish_message = awaitable(_live.publish_message)
    publish_text = awaitable(_live.publish_text)
    publish_json = awaitable(_live.publish_json)
    publish_pickle = awaitable(_live.publish_pickle)
    request = awaitable(_live.request)
    request_message = awaitable(_live.request_message)
    reply = awaitable(_live.reply)
    reply_message = awaitable(_live.reply_message)
    flush = awaitable(_live.flush)
    register = awaitable(_live.register)
    unregister = awaitable(_live.unregister)
    lookup = awaitable(_live.lookup)

    publish_confirmed = awaitable(_queues.publish_confirmed)
    commit = awaitable(_queues.commit)
    answer_loans = awaitable(_queues.answer_loans)
    extend_loans = awaitable(_queues.extend_loans)
    create_queue = awaitable(_queues.create_queue)
    update_queue = awaitable(_queues.update_queue)
    queue = awaitable(_queues.queue)
    queues = awaitable(_queues.queues)
    purge_queue = awaitable(_queues.purge_queue)
    redrive_queue = awaitable(_queues.redrive_queue)
    delete_queue = awaitable(_queues.delete_queue)
    peek_queue = awaitable(_queues.peek_queue)
    seek_queue = awaitable(_queues.seek_queue)
    create_snapshot = awaitable(_queues.create_snapshot)
    delete_snapshot = awaitable(_queues.delete_snapshot)
    snapshots = awaitable(_queues.snapshots)


class _Connecting(Coroutine[Any, Any, Client]):
    """A coroutine for a client, which async with can also enter."""

    def __init__(self, connecting: Coroutine[Any, Any, Client]) -> None:
        self._connecting = connecting

    def send(self, value: Any) -> Any:
        return self._connecting.send(value)

    def throw(self, *error: Any) -> Any:
        return self._connecting.throw(*error)

    def close(self) -> None:
        self._connecting.close()

    def __await__(self) -> Generator[Any, None, Client]:
        return self._connecting.__await__()

    async def __aenter__(self) -> Client:
        self._client = await self._connecting
        return self._client

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await self._client.__aexit__(kind, error, traceback)


def _enterable(describe: Callable[P, Call[Opened]]) -> Callable[P, _Connecting]:
    open_client = opening(describe, Client)

    @described_by(describe, _Connecting)
    def connect(*args: P.args, **kwargs: P.kwargs) -> _Connecting:
        return _Connecting(open_client(*args, **kwargs))
    return connect


connect = _enterable(_live.connect)
