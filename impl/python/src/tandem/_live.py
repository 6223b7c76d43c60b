"""The calls of live messaging. Each function's docstring is that of the method made from it."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ._base import DEFAULT_TIMEOUT, BaseClient, Opened, Resource
from ._call import Call, Deadline, Outcome, encode, library, nothing
from ._errors import Error, InvalidError
from ._events import EventHandler
from ._message import Buffer, Message, MessageID
from ._settings import TLS, Dialect, Filter, Overflow, Path, Registration, filters_of

# This many messages cross into the library at once.
BATCH = 256


def message_id(outcome: Outcome) -> MessageID:
    return MessageID(**outcome.value)


def only_message(outcome: Outcome) -> Any:
    return outcome.messages[0]


def check_callable(**functions: object) -> None:
    for name, function in functions.items():
        if function is not None and not callable(function):
            raise TypeError(f"{name} must be callable, not {type(function)}")


def connect(
    address: str = "127.0.0.1:5555",
    *,
    timeout: float | None = DEFAULT_TIMEOUT,
    name: str = "",
    token: str = "",
    tls: TLS | bool = False,
    will: Message | None = None,
    urgency: Mapping[str, int] | None = None,
    never_wait: str | Iterable[str] = (),
    on_event: EventHandler | None = None,
    spin: bool = True,
    listen: str = "",
    advertise: str = "",
    record: Path | None = None,
    record_bytes: int = 0,
) -> Call[Opened]:
    """Waits until the broker is serving, and returns a client that reconnects by itself.

    Args:
        address: host:port, tcp://host:port or ipc://path. A cluster's go with commas between.
        timeout: How many seconds to wait for the broker. None is no limit.
        name: A label for operators.
        token: What to log in with.
        tls: True to trust the system's authorities, or a TLS with other settings.
        will: What the broker publishes if the client dies without closing.
        urgency: From filters to urgencies of 1 to 3. Such topics pass less urgent ones.
        never_wait: The filters of topics on which nobody may hold this client back.
        on_event: Gets the events of the whole client, such as the broker's absence.
            Without it they are logged.
        spin: Lets a request, or a receive after a publish, poll for 250 µs before it sleeps,
            for as long as answers come that quickly. False saves that processor time.
        listen: Where to accept peers, outside routing mode.
        advertise: The address that peers should dial, if that is another.
        record: A file for `tandem replay`, of at most record_bytes.
    """
    check_callable(on_event=on_event)
    arguments = encode(
        address=address, name=name, token=token, tls=TLS() if tls is True else tls or None,
        urgency=dict(urgency or {}), never_wait=[one.filter for one in filters_of(never_wait)],
        listen=listen, advertise=advertise, record=record, record_bytes=record_bytes,
        no_spin=not spin, events=True,
    )
    return Call(
        library(), "connect", timeout,
        lambda outcome: Opened(outcome.handle, f"client of {address}", on_event=on_event),
        arguments, [] if will is None else [will],
    )


def subscribe(
    self: BaseClient,
    filters: str | Filter | Iterable[str | Filter],
    callback: Callable[[Message], object] | None = None,
    *,
    dialect: Dialect = "mqtt",
    group: str = "",
    overflow: Overflow = "block",
    queue_bytes: int = 0,
    stall: float = 0,
    retained: bool = True,
    on_event: EventHandler | None = None,
    timeout: float | None = None,
) -> Call[Opened]:
    """Returns a subscription. Whatever is published from then on arrives, or is reported lost.

    Args:
        filters: One filter or several. A message that several match arrives once.
        callback: Gets the messages, one at a time. What it raises is logged.
        dialect: That of the filters which are plain strings.
        group: Shares the messages among the subscriptions that name the same group.
        overflow: When the queue is full, "block" slows publishers down, "drop" discards the
            oldest messages, and "latest" keeps the newest of each topic.
        queue_bytes: The size of the queue. The default is 2 MiB.
        stall: How many seconds a reader may take nothing and still slow publishers down.
            The default is one.
        retained: False declines the values that the broker has kept.
        on_event: Gets gaps and interruptions, in step with the messages. Without it they
            are logged as warnings.
    """
    check_callable(callback=callback, on_event=on_event)
    listed = filters_of(filters, dialect)
    if not listed:
        raise InvalidError("a subscription needs a filter")
    arguments = encode(
        **vars(listed[0]), filters=listed[1:], group=group, overflow=overflow, stall=stall,
        queue_bytes=queue_bytes, no_retained=not retained, events=True, borrow=True,
    )
    subject = f"subscription to {listed[0].filter!r}"
    return Call(
        self._handle, "subscribe", timeout,
        lambda outcome: Opened(outcome.handle, subject, self, callback, on_event), arguments,
    )


def add_filters(self: Resource, *filters: str | Filter, timeout: float | None = None) -> Call[None]:
    """Widens the subscription, with the promise of subscribe() for the new filters."""
    return Call(self._handle, "add_filters", timeout, nothing, encode(filters=filters_of(filters)))


def remove_filters(
    self: Resource, *filters: str | Filter, timeout: float | None = None
) -> Call[None]:
    """Narrows the subscription, and discards the queued messages that no longer match."""
    arguments = encode(filters=filters_of(filters))
    return Call(self._handle, "remove_filters", timeout, nothing, arguments)


def publish_message(
    self: BaseClient, message: Message, *, timeout: float | None = None
) -> Call[MessageID]:
    """Publishes a Message, and returns its ID. One that is retained or delayed is confirmed."""
    return Call(self._handle, "publish", timeout, message_id, None, [message], try_at_once=True)


def publish_text(
    self: BaseClient, topic: str, text: str, *, timeout: float | None = None, **fields: Any
) -> Call[MessageID]:
    """Publishes a string, for Message.text(). The fields are those of Message."""
    return publish_message(self, Message.from_text(topic, text, **fields), timeout=timeout)


def publish_json(
    self: BaseClient, topic: str, value: object, *, timeout: float | None = None, **fields: Any
) -> Call[MessageID]:
    """Publishes a value as JSON, for Message.json(). The fields are those of Message."""
    return publish_message(self, Message.from_json(topic, value, **fields), timeout=timeout)


def publish_pickle(
    self: BaseClient, topic: str, value: object, *, timeout: float | None = None, **fields: Any
) -> Call[MessageID]:
    """Publishes an object, for Message.unpickle(). The fields are those of Message."""
    return publish_message(self, Message.from_pickle(topic, value, **fields), timeout=timeout)


def publish_batch(
    client: BaseClient, messages: Iterable[object], timeout: float | None
) -> Iterator[tuple[int, Call[None]]]:
    """Publishes what needs no wait. For the rest it yields calls, each with the count so far."""
    deadline, remaining, published = Deadline(timeout), iter(messages), 0
    while batch := list(itertools.islice(remaining, BATCH)):
        taken = client._handle.publish_many(batch)
        if taken < len(batch):
            rest = Call(client._handle, "publish", deadline.left(), nothing, None, batch[taken:])
            yield published + taken, rest
        published += len(batch)


@contextlib.contextmanager
def counting_from(published: int) -> Iterator[None]:
    """Adds the earlier part of a batch to an error's count."""
    try:
        yield
    except Error as error:
        error.published += published
        raise


def request(
    self: BaseClient, topic: str, payload: Buffer = b"", *, timeout: float | None = None,
    **fields: Any,
) -> Call[Message]:
    """Publishes a request, and returns the first reply. The fields are those of Message.

    If no subscription matches, it raises NoResponderError at once. The request expires with
    the timeout, whose error is also an InDoubtError if a responder may have got the request.
    """
    return request_message(self, Message(topic, payload, **fields), timeout=timeout)


def request_message(
    self: BaseClient, message: Message, *, timeout: float | None = None
) -> Call[Message]:
    """Is request() for a Message, such as one from Message.from_json()."""
    return Call(self._handle, "request", timeout, only_message, None, [message])


def reply(
    self: BaseClient, request: Message, payload: Buffer = b"", *, timeout: float | None = None,
    **fields: Any,
) -> Call[None]:
    """Answers a request. The fields are those of Message."""
    return reply_message(self, request, Message("", payload, **fields), timeout=timeout)


def reply_message(
    self: BaseClient, request: Message, reply: Message, *, timeout: float | None = None
) -> Call[None]:
    """Is reply() for a Message, whose topic is ignored."""
    return Call(self._handle, "reply", timeout, nothing, None, [request, reply], try_at_once=True)


def flush(self: BaseClient, timeout: float | None = None) -> Call[None]:
    """Waits until the next hop has all that was published, or raises UnconfirmedError."""
    return Call(self._handle, "flush", timeout, nothing)


def register(self: BaseClient, *topics: str, timeout: float | None = None) -> Call[None]:
    """Announces topics now, so that their first messages need not wait for that."""
    return Call(self._handle, "register", timeout, nothing, encode(topics=topics))


def unregister(self: BaseClient, *topics: str, timeout: float | None = None) -> Call[None]:
    """Takes topics out of the registry. What was published on them is still delivered."""
    return Call(self._handle, "unregister", timeout, nothing, encode(topics=topics))


def lookup(
    self: BaseClient, filter: str | Filter, limit: int = 1000, *, timeout: float | None = None
) -> Call[tuple[list[Registration], bool]]:
    """Returns who publishes on the topics that a filter matches, and whether there are more."""
    def convert(outcome: Outcome) -> tuple[list[Registration], bool]:
        found = outcome.value
        return [Registration(**one) for one in found["registrations"]], found["more"]

    arguments = encode(**vars(filters_of([filter])[0]), limit=limit)
    return Call(self._handle, "lookup", timeout, convert, arguments)
