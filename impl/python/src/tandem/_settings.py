"""The values that describe filters, credentials and queues. Durations are in seconds."""

import datetime
import os
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple

Dialect = Literal["mqtt", "amqp", "prefix"]
Overflow = Literal["block", "drop", "latest"]
Path = str | os.PathLike[str]

FOREVER = (2**63 - 1) / 1e9
"""A retention that never ends."""


@dataclass(frozen=True)
class Filter:
    """A pattern for topics. A plain string stands for one in MQTT's dialect, with + and #."""

    filter: str
    dialect: Dialect = "mqtt"


@dataclass(frozen=True)
class Binding:
    """Chooses messages for a queue, by topic and by attributes."""

    filter: str
    dialect: Dialect = "mqtt"
    attributes: dict[str, str] = field(default_factory=dict)
    """These must all be on a message or, with match_any, one of them."""
    match_any: bool = False


def filters_of(filters: str | Filter | Iterable[Any], dialect: Dialect = "mqtt") -> list[Any]:
    """Returns one filter or several as a list in which none is a plain string."""
    if isinstance(filters, (bytes, bytearray)):
        raise TypeError("a filter must be a str, not bytes")
    if isinstance(filters, (str, Filter, Binding)):
        filters = [filters]
    listed = [Filter(one, dialect) if isinstance(one, str) else one for one in filters]
    for one in listed:
        if not isinstance(one, (Filter, Binding)):
            raise TypeError(f"a filter must be a str or a Filter, not {type(one)}")
    return listed


@dataclass(frozen=True, kw_only=True)
class TLS:
    """How to speak TLS to the broker. The paths are those of PEM files."""

    ca: Path | None = None
    """The authorities to trust, in place of the system's."""
    cert: Path | None = None
    """This client's certificate, for mutual TLS."""
    key: Path | None = None
    server_name: str = ""
    """The name in the broker's certificate, if it is not the host in the address."""


@dataclass
class QueueConfig:
    """A durable subscription. Zero stands for the default that docs/guides/durable.md gives."""

    name: str = ""
    bindings: str | Sequence[str | Filter | Binding] = ()
    _: KW_ONLY
    catch_all: bool = False
    ack_deadline: float = 0
    min_backoff: float = 0
    max_backoff: float = 0
    max_attempts: int = 0
    dead_letter: str = ""
    exactly_once: bool = False
    retention: float = 0
    max_messages: int = 0
    max_bytes: int = 0
    drop_oldest: bool = False
    push_endpoint: str = ""
    exclusive: bool = False
    keep_acked: bool = False
    key_batches: bool = False
    auto_delete: bool = False
    delete_unused: float = 0
    where: str = ""


@dataclass(frozen=True)
class QueueTotals:
    """Counts what has happened to a queue's messages since it was made."""

    queued: int
    acked: int
    retried: int
    dead_lettered: int
    dropped: int
    refused: int


@dataclass(frozen=True)
class QueueInfo:
    """A queue's settings and state. Its messages and bytes are all that is unacknowledged."""

    config: QueueConfig
    messages: int
    bytes: int
    in_flight: int
    consumers: int
    delayed: int
    retained: int
    totals: QueueTotals


class Snapshot(NamedTuple):
    """A named position in a queue."""

    name: str
    created: datetime.datetime


class Registration(NamedTuple):
    """Says that a client publishes on a topic and, in direct mode, where it listens."""

    topic: str
    publisher: int
    address: str
