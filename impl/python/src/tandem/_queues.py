"""The calls of durable queues. Each function's docstring is that of the method made from it."""

import datetime
import math
from collections.abc import Callable, Iterable
from typing import Any

from ._base import BaseClient, BaseDelivery, Opened, Resource
from ._call import Call, Outcome, encode, nothing
from ._live import check_callable, message_id, only_message
from ._message import Buffer, Message, MessageID, PeekedMessage, nanoseconds_of, time_of
from ._settings import FOREVER, Binding, QueueConfig, QueueInfo, QueueTotals, Snapshot, filters_of


def _count(outcome: Outcome) -> int:
    return int(outcome.value)


def _config(value: dict[str, Any]) -> QueueConfig:
    value["bindings"] = [Binding(**one) for one in value["bindings"]]
    return QueueConfig(**value)


def _info(value: dict[str, Any]) -> QueueInfo:
    value.update(config=_config(value["config"]), totals=QueueTotals(**value["totals"]))
    return QueueInfo(**value)


def _encode_config(config: QueueConfig) -> str:
    if not isinstance(config, QueueConfig):
        raise TypeError(f"a queue is described by a QueueConfig, not by {type(config)}")
    retention = FOREVER if config.retention == math.inf else config.retention
    bindings = filters_of(config.bindings)
    return encode(**{**vars(config), "bindings": bindings, "retention": retention})


def _numbers(deliveries: Iterable[BaseDelivery]) -> list[int]:
    return [delivery._answerable().number for delivery in deliveries]


def create_queue(
    self: BaseClient, config: QueueConfig, *, timeout: float | None = None
) -> Call[QueueConfig]:
    """Makes a queue unless it exists with the same settings, and returns them in full."""
    arguments = _encode_config(config)
    return Call(self._handle, "create_queue", timeout, lambda made: _config(made.value), arguments)


def update_queue(
    self: BaseClient, config: QueueConfig, *, timeout: float | None = None
) -> Call[None]:
    """Replaces a queue's settings, and keeps its messages."""
    return Call(self._handle, "update_queue", timeout, nothing, _encode_config(config))


def queue(self: BaseClient, name: str, *, timeout: float | None = None) -> Call[QueueInfo]:
    """Describes one queue."""
    return Call(self._handle, "queue", timeout, lambda one: _info(one.value), encode(queue=name))


def queues(self: BaseClient, *, timeout: float | None = None) -> Call[list[QueueInfo]]:
    """Describes the queues that the client may see, in order of name."""
    return Call(self._handle, "queues", timeout, lambda found: list(map(_info, found.value)))


def purge_queue(self: BaseClient, name: str, *, timeout: float | None = None) -> Call[int]:
    """Deletes a queue's messages, and returns how many there were."""
    return Call(self._handle, "purge_queue", timeout, _count, encode(queue=name))


def redrive_queue(self: BaseClient, name: str, *, timeout: float | None = None) -> Call[int]:
    """Sends dead letters back to the queues that they came from, and returns how many."""
    return Call(self._handle, "redrive_queue", timeout, _count, encode(queue=name))


def delete_queue(self: BaseClient, name: str, *, timeout: float | None = None) -> Call[int]:
    """Deletes a queue, and returns how many messages went with it."""
    return Call(self._handle, "delete_queue", timeout, _count, encode(queue=name))


def peek_queue(
    self: BaseClient, name: str, limit: int = 10, *, timeout: float | None = None
) -> Call[list[PeekedMessage]]:
    """Returns a queue's oldest unacknowledged messages, at most 1,000, and takes none."""
    def convert(outcome: Outcome) -> list[PeekedMessage]:
        for message, details in zip(outcome.messages, outcome.value):
            message.payload_bytes = details["payload_bytes"]
            message.queued = time_of(details["queued_ns"])
        return outcome.messages

    arguments = encode(queue=name, limit=limit)
    return Call(self._handle, "peek_queue", timeout, convert, arguments, (), PeekedMessage)


def seek_queue(
    self: BaseClient, name: str, to: str | datetime.datetime | MessageID, *,
    timeout: float | None = None,
) -> Call[int]:
    """Moves a queue to a position, and returns its new backlog. Going back needs keep_acked.

    The position is "start", "end", a snapshot's name, a time, or a confirmed message's ID.
    """
    if isinstance(to, MessageID):
        arguments = encode(queue=name, id=to._asdict())
    elif isinstance(to, datetime.datetime):
        arguments = encode(queue=name, time_ns=nanoseconds_of(to))
    elif to in ("start", "end"):
        arguments = encode(queue=name, **{to: True})
    else:
        arguments = encode(queue=name, snapshot=to)
    return Call(self._handle, "seek_queue", timeout, _count, arguments)


def create_snapshot(
    self: BaseClient, queue: str, name: str, *, timeout: float | None = None
) -> Call[None]:
    """Names the position of the oldest unacknowledged message of a queue with keep_acked."""
    return Call(self._handle, "create_snapshot", timeout, nothing, encode(queue=queue, name=name))


def delete_snapshot(
    self: BaseClient, queue: str, name: str, *, timeout: float | None = None
) -> Call[None]:
    """Deletes a snapshot, and no message."""
    return Call(self._handle, "delete_snapshot", timeout, nothing, encode(queue=queue, name=name))


def snapshots(
    self: BaseClient, queue: str, *, timeout: float | None = None
) -> Call[list[Snapshot]]:
    """Lists a queue's snapshots in order of name."""
    def convert(outcome: Outcome) -> list[Snapshot]:
        return [Snapshot(one["name"], time_of(one["created_ns"])) for one in outcome.value]

    return Call(self._handle, "snapshots", timeout, convert, encode(queue=queue))


def _confirming(
    message: str | Message, payload: Buffer, mandatory: bool, immediate: bool, key: str,
    fields: dict[str, Any],
) -> tuple[str | None, list[Message]]:
    """Returns the arguments and the messages of a confirmed publish."""
    if not isinstance(message, Message):
        message = Message(message, payload, **fields)
    elif payload is not None or fields:
        raise TypeError("a Message comes with its own payload and fields")
    if mandatory or immediate or key:
        return encode(mandatory=mandatory, immediate=immediate, deduplication_key=key), [message]
    return None, [message]


def publish_confirmed(
    self: BaseClient, topic: str | Message, payload: Buffer = None, *, mandatory: bool = False,
    immediate: bool = False, deduplication_key: str = "", timeout: float | None = None,
    **fields: Any,
) -> Call[MessageID]:
    """Returns the broker's ID for a message once every matching queue has it safely on disk.

    After an InDoubtError the message may have been stored. After any other error it was not.

    Args:
        topic: The topic, to go with a payload and the fields of Message, or a whole Message.
        mandatory: Raises UnroutableError if no queue takes the message.
        immediate: Raises NoConsumerError unless a consumer could take it at once.
        deduplication_key: Makes it safe to publish the message again within ten minutes.
    """
    parts = _confirming(topic, payload, mandatory, immediate, deduplication_key, fields)
    return Call(self._handle, "publish_confirmed", timeout, message_id, *parts)


def publish_pipelined(
    self: BaseClient, topic: str | Message, payload: Buffer = None, *, mandatory: bool = False,
    immediate: bool = False, deduplication_key: str = "", timeout: float | None = None,
    **fields: Any,
) -> Call[Opened]:
    """Is publish_confirmed() without the wait, so that many messages can share a disk sync.

    They are stored in the order of the calls. It waits only while 4,096 messages or 4 MiB
    are unconfirmed, and returns a Confirmation.
    """
    arguments, messages = _confirming(
        topic, payload, mandatory, immediate, deduplication_key, fields)
    return Call(
        self._handle, "publish_async", timeout, lambda made: Opened(made.handle, "confirmation"),
        arguments, messages, try_at_once=True,
    )


def wait(self: Resource, timeout: float | None = None) -> Call[MessageID]:
    """Returns what publish_confirmed() would have. After a timeout it may be called again."""
    return Call(self._handle, "confirm", timeout, message_id, try_at_once=True)


def commit(
    self: BaseClient, messages: Iterable[Message | tuple[str, Buffer]] = (),
    acks: Iterable[BaseDelivery | str] = (), *, mandatory: bool = False,
    timeout: float | None = None,
) -> Call[list[MessageID]]:
    """Stores the messages and acknowledges the deliveries or loans, together or not at all."""
    acks = list(acks)
    arguments = encode(
        deliveries=_numbers(one for one in acks if not isinstance(one, str)),
        loans=[one for one in acks if isinstance(one, str)], mandatory=mandatory,
    )

    def convert(outcome: Outcome) -> list[MessageID]:
        return [MessageID(**one) for one in outcome.value]

    return Call(self._handle, "commit", timeout, convert, arguments, list(messages), kept=acks)


def consume(
    self: BaseClient, queue: str, callback: Callable[[Any], object] | None = None, *,
    prefetch: int = 0, no_ack: bool = False, count: int = 0, max_hold: float = 0,
    timeout: float | None = None,
) -> Call[Opened]:
    """Returns a consumer, which takes its share of a queue's messages.

    Args:
        callback: Gets the deliveries, one at a time, and must answer them. If it raises,
            that is logged and the delivery is nacked.
        prefetch: How many unanswered messages the consumer may have. The default is 64.
        no_ack: Has the broker remove each message before it sends it.
        count: Ends the consumer after so many messages.
        max_hold: How many seconds a delivery may go unanswered before it is nacked.
            The default is an hour.
    """
    check_callable(callback=callback)
    arguments = encode(
        queue=queue, prefetch=prefetch, no_ack=no_ack, count=count, max_hold=max_hold)
    return Call(
        self._handle, "consume", timeout,
        lambda made: Opened(made.handle, f"consumer of {queue!r}", self, callback), arguments,
    )


def take(
    client: BaseClient, kind: type, queue: str, no_ack: bool, max_hold: float, timeout: float | None
) -> Call[Any]:
    arguments = encode(queue=queue, no_ack=no_ack, max_hold=max_hold)
    return Call(client._handle, "take", timeout, only_message, arguments, (), kind)


def _answer(delivery: BaseDelivery, verdict: str, timeout: float | None) -> Call[None]:
    return Call(delivery._answerable(), "answer", timeout, nothing, encode(verdict=verdict))


def ack(self: BaseDelivery, *, timeout: float | None = None) -> Call[None]:
    """Removes the message from its queue, and returns once it will not be delivered again."""
    return _answer(self, "ack", timeout)


def nack(self: BaseDelivery, *, timeout: float | None = None) -> Call[None]:
    """Puts the message back for after the queue's back-off, or dead-letters a last attempt."""
    return _answer(self, "nack", timeout)


def requeue(self: BaseDelivery, *, timeout: float | None = None) -> Call[None]:
    """Is nack() with no back-off: the message keeps its place, and is ready at once."""
    return _answer(self, "requeue", timeout)


def reject(self: BaseDelivery, *, timeout: float | None = None) -> Call[None]:
    """Dead-letters the message."""
    return _answer(self, "reject", timeout)


def set_deadline(self: BaseDelivery, deadline: float, *, timeout: float | None = None) -> Call[str]:
    """Puts the delivery on loan for so many seconds. Any client can answer by the ID returned."""
    arguments = encode(deadline=deadline)
    return Call(self._answerable(), "lend", timeout, lambda lent: str(lent.value), arguments)


def ack_many(self: Resource, *deliveries: BaseDelivery, timeout: float | None = None) -> Call[None]:
    """Acknowledges many of this consumer's deliveries with one sync, or none if any is stale."""
    arguments = encode(deliveries=_numbers(deliveries))
    return Call(self._handle, "ack_many", timeout, nothing, arguments, kept=deliveries)


def answer_loans(
    self: BaseClient, verdict: str, *loans: str, timeout: float | None = None
) -> Call[None]:
    """Answers loans with "ack", "nack", "requeue" or "reject", or none if any is stale."""
    arguments = encode(verdict=verdict, loans=loans)
    return Call(self._handle, "answer_loans", timeout, nothing, arguments)


def extend_loans(
    self: BaseClient, deadline: float, *loans: str, timeout: float | None = None
) -> Call[None]:
    """Has loans end so many seconds from now, or changes none if any is stale."""
    arguments = encode(deadline=deadline, loans=loans)
    return Call(self._handle, "extend_loans", timeout, nothing, arguments)
