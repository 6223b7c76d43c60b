"""Events, and what becomes of those that have no handler."""

import enum
import logging
from collections.abc import Callable
from dataclasses import dataclass

from ._message import peer_name

logger = logging.getLogger("tandem")


class EventKind(enum.Enum):
    """What an Event reports. A subscription gets the first three, and a client the last four."""

    GAP = 1
    """So many messages that the peer published on the topic were lost."""
    INTERRUPTED = 2
    """Contact with the peer is lost, and an unknown number of messages may be missed."""
    RESUMED = 3
    """Contact with the peer is back."""
    PEER_JOINED = 4
    """The peer publishes on a topic that is subscribed to."""
    PEER_LEFT = 5
    """Such a publisher has closed, or is given up on."""


# This is TANDEM_LOG, a warning of the client's own, which goes to the log and to no handler.
_LOG = 6

_LEVELS = {
    EventKind.GAP: logging.WARNING,
    EventKind.INTERRUPTED: logging.WARNING,
    EventKind.RESUMED: logging.INFO,
}


@dataclass(frozen=True)
class Event:
    """Tells of a loss, or of a change in contact with a peer. The peer 0 is the broker."""

    kind: EventKind
    peer: int
    topic: str = ""
    count: int = 0
    address: str = ""
    cause: str = ""

    def __str__(self) -> str:
        text = f"{self.kind.name.lower().replace('_', ' ')}: peer {peer_name(self.peer)}"
        if self.kind is EventKind.GAP:
            text += f", {self.count} lost"
        for name in "topic", "address", "cause":
            if getattr(self, name):
                text += f", {name} {getattr(self, name)!r}"
        return text


EventHandler = Callable[[Event], object]


def dispatch(
    raw: tuple[int, int, str, int, str, str], handler: EventHandler | None, subject: str
) -> object:
    """Gives an event to the handler and returns its result, or else logs the event."""
    kind, peer, topic, count, address, cause = raw
    if kind == _LOG:
        logger.warning("%s: %s", subject, cause)
        return None
    event = Event(EventKind(kind), peer, topic, count, address, cause)
    if handler is not None:
        return handler(event)
    level = _LEVELS.get(event.kind, logging.DEBUG)
    logger.log(level, "%s: %s", subject, event, extra={"event": event})
    return None
