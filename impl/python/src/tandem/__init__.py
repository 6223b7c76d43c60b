"""Tandem's client: publish and subscribe, requests, and durable queues.

    import tandem

    with tandem.connect("127.0.0.1:5555") as client:
        sub = client.subscribe("prices/#")
        client.publish("prices/eur", b"1.0842")
        message = sub.receive(timeout=5)

A message that is published after subscribe() has returned is delivered, or its loss is
reported: to an on_event handler, or else to the logger "tandem". For asyncio, see tandem.aio.
"""

from . import aio
from ._client import Client, Confirmation, Consumer, Delivery, Subscription, connect
from ._errors import (
    ClosedError, DecodeError, DeniedError, DiskFullError, EmptyError, Error, ExistsError, ForkError,
    InDoubtError, InDoubtTimeoutError, InUseError, InvalidError, LimitError, NoConsumerError,
    NoResponderError, NotFoundError, QueueError, QueueFullError, SchemaError, StaleAckError,
    TimeoutError, UnavailableError, UnconfirmedError, UnconfirmedTimeoutError, UnroutableError,
    VersionError, WouldBlockError,
)
from ._events import Event, EventKind
from ._message import Framing, Message, MessageID, PeekedMessage
from ._settings import (
    FOREVER, TLS, Binding, Filter, QueueConfig, QueueInfo, QueueTotals, Registration, Snapshot,
)

__all__ = [
    "Binding", "Client", "ClosedError", "Confirmation", "Consumer", "DecodeError", "Delivery",
    "DeniedError", "DiskFullError", "EmptyError", "Error", "Event", "EventKind", "ExistsError",
    "FOREVER", "Filter", "ForkError", "Framing", "InDoubtError", "InDoubtTimeoutError",
    "InUseError", "InvalidError", "LimitError", "Message", "MessageID", "NoConsumerError",
    "NoResponderError", "NotFoundError", "PeekedMessage", "QueueConfig", "QueueError",
    "QueueFullError", "QueueInfo", "QueueTotals", "Registration", "SchemaError", "Snapshot",
    "StaleAckError", "Subscription", "TLS", "TimeoutError", "UnavailableError", "UnconfirmedError",
    "UnconfirmedTimeoutError", "UnroutableError", "VersionError", "WouldBlockError", "aio",
    "connect",
]

# Tracebacks, help() and pickles then use the public names.
for _name in set(__all__) - {"FOREVER", "aio"}:
    globals()[_name].__module__ = __name__
