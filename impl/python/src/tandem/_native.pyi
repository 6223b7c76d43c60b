"""The extension in native/, which is a thin layer over the functions of tandem.h."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

M = TypeVar("M")

# An event's kind, peer, topic, count, address and cause.
RawEvent = tuple[int, int, str, int, str, str]
# An operation's JSON, the handle that it made, and its messages.
RawOutcome = tuple[str | None, Any, list[Any]]


class Core:
    """Stores a message's topic, payload, publisher, sequence and time_ns."""


class Handle:
    """Owns one of the library's handles, and closes it when it is collected."""

    number: int

    def publish(self, topic: str, payload: object, /) -> bool:
        """Publishes a message if that needs no wait and meets no error."""

    def publish_many(self, messages: Sequence[object], /) -> int:
        """Publishes as many messages as publish would, and returns the count."""

    def take(self, message_type: type[M], /) -> M | RawEvent | None:
        """Returns a message or an event if one has come."""

    def take_many(self, message_type: type[M], limit: int, /) -> list[M] | RawEvent | None:
        """Is take for the messages that have come together."""

    def call(self, name: str, arguments: str | None, messages: Sequence[object], timeout: float,
             message_type: type, /) -> RawOutcome:
        """Carries out an operation. No signal interrupts it."""

    def start(self, name: str, arguments: str | None, messages: Sequence[object], timeout: float,
              notifier: Handle | None, /) -> Handle:
        """Starts an operation, and returns the handle of the call."""

    def finish(self, timeout: float, message_type: type, /) -> RawOutcome | None:
        """Returns a call's outcome, or None if it is still running."""

    def free(self) -> None:
        """Closes the handle now, which cancels a call."""


def load(path: bytes, make_error: Callable[[int, str, bool, int, int], Exception], /) -> Handle:
    """Loads the library, and returns the handle 0."""
