"""Messages, and the encodings of their payloads."""

import datetime
import enum
import functools
import json
import pickle
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple, TypeVar

from . import _native
from ._errors import DecodeError, InvalidError

T = TypeVar("T")

Buffer = Any
"""Anything with the buffer protocol: bytes, a bytearray, a memoryview or a NumPy array."""

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)


def time_of(nanoseconds: int) -> datetime.datetime:
    return _EPOCH + datetime.timedelta(microseconds=nanoseconds // 1000)


def nanoseconds_of(time: datetime.datetime) -> int:
    return (time.astimezone() - _EPOCH) // datetime.timedelta(microseconds=1) * 1000


def peer_name(peer: int) -> str:
    """Returns a client's ID as the commands print it."""
    return f"{peer:016x}" if peer else "broker"


class MessageID(NamedTuple):
    """Names a message: who published it, and its place among all that they published."""

    publisher: int
    sequence: int

    def __str__(self) -> str:
        return f"{peer_name(self.publisher)}-{self.sequence}"


class Framing(enum.IntEnum):
    """How stock ZeroMQ sockets send and see a topic and a payload."""

    MULTIPART = 0
    SPACED = 1
    JOINED = 2


class _Stored(_native.Core):
    """Gives a received message that came with no attributes an empty dict, once it is asked."""

    @functools.cached_property
    def attributes(self) -> dict[str, str]:
        return {}


@dataclass(repr=False)
class Message(_Stored):
    """What publishers send and subscribers receive. Durations are in seconds.

    A payload to be published may be any buffer. A received one is bytes, and is decoded only
    by text(), json() or unpickle().
    """

    topic: str
    payload: bytes = b""
    _: KW_ONLY
    attributes: dict[str, str] = field(default_factory=dict)
    content_type: str = ""
    content_encoding: str = ""
    reply_to: str = ""
    """Is set on a request, together with correlation_id."""
    correlation_id: str = ""
    expiry: float | None = None
    """How long the message is of use. After that, a subscriber gets a gap in its place."""
    retain: bool = False
    """Makes the message its topic's value for later subscribers. An empty one clears it."""
    ordering_key: str = ""
    """In a queue, the messages that share a key are handled in order, one at a time."""
    priority: int = 0
    """In a queue, a higher one goes first. It is from 0 to 9."""
    transient: bool = False
    """Keeps the payload off the broker's disk."""
    delay: float | None = None
    """How long the broker keeps the message before it enters its queues."""
    extra: Sequence[bytes] = ()
    """The frames after the payload, for stock ZeroMQ sockets."""
    framing: int = Framing.MULTIPART

    # The rest is set on a message that was received.
    publisher: int = field(init=False)
    sequence: int = field(init=False)
    time_ns: int = field(init=False)
    sender: str = field(default="", init=False)
    """The publisher's verified name, where clients log in."""
    remaining: float | None = field(default=None, init=False)
    """How much of the expiry was left when a live message was handed over."""
    retained: bool = field(default=False, init=False)
    """Says that the message is a value which the broker had kept, and is not live."""

    @property
    def id(self) -> MessageID:
        """The publisher and the sequence."""
        return MessageID(self.publisher, self.sequence)

    @property
    def time(self) -> datetime.datetime:
        """When the message was published, by the publisher's clock."""
        return time_of(self.time_ns)

    @staticmethod
    def from_text(topic: str, text: str, **fields: Any) -> "Message":
        """Returns a message that holds a string as UTF-8. The fields are those of Message."""
        if not isinstance(text, str):
            raise TypeError(f"text must be a str, not {type(text)}")
        fields.setdefault("content_type", "text/plain; charset=utf-8")
        return Message(topic, text.encode(), **fields)

    @staticmethod
    def from_json(topic: str, value: object, **fields: Any) -> "Message":
        """Returns a message that holds a value as JSON. NaN and infinity are refused."""
        try:
            payload = json.dumps(value, separators=(",", ":"), allow_nan=False).encode()
        except ValueError as error:
            raise InvalidError(f"the value cannot be JSON: {error}") from error
        fields.setdefault("content_type", "application/json")
        return Message(topic, payload, **fields)

    @staticmethod
    def from_pickle(topic: str, value: object, **fields: Any) -> "Message":
        """Returns a message that holds a pickled object."""
        fields.setdefault("content_type", "application/x-python-pickle")
        return Message(topic, pickle.dumps(value, protocol=5), **fields)

    def text(self) -> str:
        """Returns the payload, read as UTF-8."""
        return self._decode("UTF-8", lambda payload: str(payload, "utf-8"))

    def json(self) -> Any:
        """Returns the payload, read as JSON."""
        return self._decode("JSON", json.loads)

    def unpickle(self) -> Any:
        """Returns the pickled object. This can run any code, so trust the publisher first."""
        return self._decode("a pickle", pickle.loads)

    def _decode(self, encoding: str, decode: Callable[[bytes], T]) -> T:
        try:
            return decode(self.payload)
        except Exception as error:
            raise DecodeError(
                f"message {self.id} on {self.topic[:80]!r}, of content type "
                f"{self.content_type[:80]!r}, is not {encoding}: {error}"
            ) from error

    def __repr__(self) -> str:
        payload = reprlib.repr(self.payload)
        return f"<{type(self).__name__} {self.id} on {self.topic!r}: {payload}>"

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        # A copy of a delivery has the message, but not the right to answer it.
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        core = "topic", "payload", "publisher", "sequence", "time_ns"
        return public, {name: getattr(self, name) for name in core}


del Message.payload  # The default is in __init__ by now, and would hide the field of the base.


class QueuedMessage(Message):
    """A message from a queue."""

    attempt: int = 0
    """Is 1, plus the earlier deliveries that an application is known to have seen."""
    redelivered: bool = False
    """Says that an application may have seen the message before."""
    dead_letter_reason: str = ""
    """Is "rejected", "exhausted" or "expired" for a dead letter, and otherwise empty."""
    dead_letter_queue: str = ""
    """The queue that a dead letter came from."""
    dead_letter_attempts: int = 0
    """A dead letter's attempts in that queue."""


class PeekedMessage(QueuedMessage):
    """A message that is still in its queue, with at most the first 256 KiB of its payload."""

    payload_bytes: int
    """The length of the whole payload."""
    queued: datetime.datetime
    """When the message entered the queue, by the broker's clock."""
