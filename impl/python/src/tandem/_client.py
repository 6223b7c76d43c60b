"""The blocking client."""

import contextlib
import inspect
import math
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from . import _live, _queues
from ._base import (
    CALLBACK_GRACE, DEFAULT_TIMEOUT, BaseClient, BaseDelivery, Opened, Resource, publishing,
    report_closing, timeout_after,
)
from ._call import SIGNAL_INTERVAL, Deadline, blocking, opening, run
from ._errors import ClosedError, Error, InvalidError, TimeoutError
from ._events import dispatch, logger
from ._message import Buffer, Message

M = TypeVar("M", bound=Message)
Self = TypeVar("Self", bound="_Closable")


class _Closable(Resource):
    """What can be closed, and may have a thread that calls the user's functions."""

    def __init__(self, opened: Opened) -> None:
        super().__init__(opened)
        # A client's set also has the threads of its subscriptions and consumers.
        self._threads: set[threading.Thread] = set()
        for function in opened.callback, opened.on_event:
            if inspect.iscoroutinefunction(function):
                with contextlib.suppress(TimeoutError):
                    self.close(0)
                raise TypeError(f"{function} is a coroutine function, which needs tandem.aio")

    def _start(self, work: Callable[[], None]) -> None:
        owner = self._client or self

        def serve() -> None:
            try:
                work()
            except ClosedError:
                pass
            except Error as error:
                logger.error("the %s has ended: %s", self._subject, error)
            finally:
                owner._threads.discard(thread)

        thread = threading.Thread(target=serve, name=f"tandem {self._subject}", daemon=True)
        thread.start()
        self._threads.add(thread)
        owner._threads.add(thread)

    def _join(self, timeout: float | None) -> bool:
        deadline, others = Deadline(timeout), self._threads - {threading.current_thread()}
        for thread in others:
            # A signal that another thread takes does not end a join, so none is long.
            while thread.is_alive() and (left := deadline.left()) > 0:
                thread.join(min(left, SIGNAL_INTERVAL))
        return not any(thread.is_alive() for thread in others)

    @contextlib.contextmanager
    def _logging_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            logger.exception("a handler of the %s failed", self._subject)

    def _wait(self, timeout: float) -> None:
        """Returns once there may be something to take, and at the latest after the timeout."""
        try:
            self._handle.call("wait", None, (), timeout, Message)
        except TimeoutError:
            pass

    def close(self, timeout: float | None = DEFAULT_TIMEOUT) -> None:
        """Ends it, and its waits in other threads. No callback starts after this returns."""
        try:
            run(self._closing(timeout))
        finally:
            self._join(CALLBACK_GRACE)

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self.close(timeout_after(error))
        except Error as failure:
            report_closing(failure, error, self._subject)


class _Source(_Closable, Generic[M]):
    """What messages are received from. Threads that share it get each message once between them."""

    _kind: type[M]

    def __init__(self, opened: Opened) -> None:
        super().__init__(opened)
        if opened.callback is not None:
            self._start(self._serve)

    def _next(self, timeout: float | None, limit: int = 0) -> Any:
        """Waits for a message or, with a limit, for a list. It returns None after the timeout."""
        handle, deadline = self._handle, Deadline(timeout)
        while True:
            taken: Any = handle.take_many(self._kind, limit)
            if type(taken) is tuple:
                self._dispatch(taken)
            elif taken is not None:
                return taken
            elif (left := deadline.left()) > 0:
                self._wait(min(left, SIGNAL_INTERVAL))
            else:
                return None

    def _dispatch(self, event: Any) -> None:
        with self._logging_failure() if self._callback else contextlib.nullcontext():
            dispatch(event, self._on_event, self._subject)

    def _serve(self) -> None:
        assert self._callback is not None
        while True:
            message = self._next(None)
            try:
                self._callback(message)
            except Exception:
                logger.exception("the callback of the %s failed on %r", self._subject, message)
                self._failed(message)

    def _failed(self, message: M) -> None:
        """Deals with a message for which the callback has raised."""

    def receive(self, timeout: float | None = None) -> M:
        """Returns the next message. It raises TimeoutError, or ClosedError after the end."""
        self._check_readable()
        message: M | None = self._next(timeout)
        if message is None:
            raise self._timed_out()
        return message

    def try_receive(self) -> M | None:
        """Returns the next message if one has come, and otherwise None."""
        self._check_readable()
        message: M | None = self._next(0)
        return message

    def __iter__(self) -> Iterator[M]:
        """Yields the messages until the end."""
        receive = self.receive
        with contextlib.suppress(ClosedError):
            while True:
                yield receive()

    def join(self, timeout: float | None = None) -> bool:
        """Waits for as long as messages go to the callback, and says whether that has ended."""
        return self._join(timeout)


class Subscription(_Source[Message]):
    """The messages that match some filters: from receive(), as an iterator, or by callback."""

    _kind = Message

    add_filters = blocking(_live.add_filters)
    remove_filters = blocking(_live.remove_filters)

    def receive(self, timeout: float | None = None) -> Message:
        """Returns the next message. It raises TimeoutError, or ClosedError after the end."""
        if self._callback is None:  # A message that has already come needs no deadline.
            taken = self._handle.take(Message)
            if type(taken) is Message:
                return taken
            if taken is not None:
                self._dispatch(taken)
        return super().receive(timeout)

    def receive_batch(self, limit: int = 256, timeout: float | None = None) -> list[Message]:
        """Is receive() for the messages that have come together, at less cost for each."""
        self._check_readable()
        if limit < 1:
            raise InvalidError(f"a batch needs room for a message, and its limit is {limit}")
        messages: list[Message] | None = self._next(timeout, limit)
        if messages is None:
            raise self._timed_out()
        return messages

    def unsubscribe(self, timeout: float | None = DEFAULT_TIMEOUT) -> None:
        """Ends the subscription and discards its queue. It is the same as close()."""
        self.close(timeout)


class Delivery(BaseDelivery):
    """A queue's message, which the consumer holds until it is answered."""

    ack = blocking(_queues.ack)
    nack = blocking(_queues.nack)
    requeue = blocking(_queues.requeue)
    reject = blocking(_queues.reject)
    set_deadline = blocking(_queues.set_deadline)


class Consumer(_Source[Delivery]):
    """A share of a queue's messages. Closing it gives back those that are unanswered."""

    _kind = Delivery

    ack = blocking(_queues.ack_many)

    def _next(self, timeout: float | None, limit: int = 0) -> Any:
        delivery = super()._next(timeout)
        if delivery is not None:
            delivery._consumer = self
        return delivery

    def _failed(self, message: Delivery) -> None:
        with contextlib.suppress(Error):  # The callback may have answered before it failed.
            message.nack()


class Confirmation(Resource):
    """The broker's answer to one message, still to come."""

    wait = blocking(_queues.wait)


class Client(_Closable, BaseClient):
    """A connection to Tandem, from connect(). Any thread may call it, callbacks included.

    Timeouts are in seconds, and None is no limit.
    """

    def __init__(self, opened: Opened) -> None:
        super().__init__(opened)
        self._start(self._serve_events)

    def _serve_events(self) -> None:
        while True:
            self._wait(math.inf)
            event: Any = self._handle.take(Message)
            with self._logging_failure():
                if event is not None:
                    dispatch(event, self._on_event, self._subject)

    def _close_at_exit(self, timeout: float) -> None:
        self.close(timeout)

    def close(self, timeout: float | None = DEFAULT_TIMEOUT) -> None:
        """Ends the client, and returns once the next hop has everything that it published.

        If the timeout passes first, the client ends anyway and this raises UnconfirmedError.
        """
        self._forget()
        super().close(timeout)

    def publish(
        self, topic: str, payload: Buffer, *, timeout: float | None = None, **fields: Any
    ) -> None:
        """Sends a copy of any buffer to every subscription that matches the topic.

        It waits only for a topic's first use, for a subscriber that is pushing back, or for a
        broker that has been away for long. The fields are those of Message, such as
        attributes, expiry and retain.
        """
        if fields or not self._publish(topic, payload):
            run(publishing(self, Message(topic, payload, **fields), timeout))

    def publish_batch(
        self, messages: Iterable[Message | tuple[str, Buffer]], *, timeout: float | None = None
    ) -> None:
        """Publishes messages in order, at less cost for each. An error has the count published."""
        for published, call in _live.publish_batch(self, messages, timeout):
            with _live.counting_from(published):
                run(call)

    def take(
        self, queue: str, *, no_ack: bool = False, max_hold: float = 0,
        timeout: float | None = None,
    ) -> Delivery:
        """Returns a queue's next message, or raises EmptyError if none is ready."""
        delivery: Delivery = run(_queues.take(self, Delivery, queue, no_ack, max_hold, timeout))
        return delivery

    subscribe = opening(_live.subscribe, Subscription)
    consume = opening(_queues.consume, Consumer)
    publish_pipelined = opening(_queues.publish_pipelined, Confirmation)

    publish_message = blocking(_live.publish_message)
    publish_text = blocking(_live.publish_text)
    publish_json = blocking(_live.publish_json)
    publish_pickle = blocking(_live.publish_pickle)
    request = blocking(_live.request)
    request_message = blocking(_live.request_message)
    reply = blocking(_live.reply)
    reply_message = blocking(_live.reply_message)
    flush = blocking(_live.flush)
    register = blocking(_live.register)
    unregister = blocking(_live.unregister)
    lookup = blocking(_live.lookup)

    publish_confirmed = blocking(_queues.publish_confirmed)
    commit = blocking(_queues.commit)
    answer_loans = blocking(_queues.answer_loans)
    extend_loans = blocking(_queues.extend_loans)
    create_queue = blocking(_queues.create_queue)
    update_queue = blocking(_queues.update_queue)
    queue = blocking(_queues.queue)
    queues = blocking(_queues.queues)
    purge_queue = blocking(_queues.purge_queue)
    redrive_queue = blocking(_queues.redrive_queue)
    delete_queue = blocking(_queues.delete_queue)
    peek_queue = blocking(_queues.peek_queue)
    seek_queue = blocking(_queues.seek_queue)
    create_snapshot = blocking(_queues.create_snapshot)
    delete_snapshot = blocking(_queues.delete_snapshot)
    snapshots = blocking(_queues.snapshots)


connect = opening(_live.connect, Client)
