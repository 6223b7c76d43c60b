"""The exceptions, and how the library's statuses become them."""

import builtins


class Error(Exception):
    """The base of all of Tandem's exceptions."""

    published: int = 0
    """How many messages of a batch were published before the error."""


class ForkError(Error, RuntimeError):
    """The process was forked from one that had used Tandem, so it cannot use Tandem itself."""


class TimeoutError(Error, builtins.TimeoutError):
    """The timeout passed. Unless this is also an InDoubtError, the call had no effect."""


class WouldBlockError(TimeoutError):
    """A publish with a timeout of zero would have had to wait, and published nothing."""


class InvalidError(Error, ValueError):
    """A topic, filter, address or setting is malformed."""


class DecodeError(Error, ValueError):
    """A payload is not the text, the JSON or the pickle that the receiver asked for."""


class LimitError(Error):
    """The call goes beyond a named limit, such as the size of a payload."""


class DeniedError(Error):
    """The broker refused the login, or does not permit the call."""


class VersionError(Error):
    """The broker is too old or too new for the call."""


class ClosedError(Error):
    """The client, the subscription or the consumer has ended."""


class NoResponderError(Error):
    """No subscription matched a request."""


class UnconfirmedError(Error):
    """A flush or a close ended before the next hop had confirmed everything."""

    count: int = 0
    """How many messages may not have arrived."""


class InDoubtError(Error):
    """The call may or may not have taken effect."""


class UnconfirmedTimeoutError(UnconfirmedError, TimeoutError):
    """The timeout of a flush or a close passed with messages still unconfirmed."""


class InDoubtTimeoutError(InDoubtError, TimeoutError):
    """The timeout passed after the call had left, as when a request gets no reply."""


class QueueError(Error):
    """The base of the broker's refusals that concern queues and confirmed messages."""


class NotFoundError(QueueError, LookupError):
    """The queue or the snapshot does not exist."""


class ExistsError(QueueError):
    """The name is taken, with other settings."""


class InUseError(QueueError):
    """Something else has a claim on the queue."""


class UnroutableError(QueueError):
    """No queue matches a mandatory message."""


class NoConsumerError(QueueError):
    """No consumer is ready for an immediate message."""


class QueueFullError(QueueError):
    """A matching queue is at its size limit."""


class DiskFullError(QueueError):
    """The broker is short of disk space."""


class SchemaError(QueueError):
    """The message does not fit its topic's schema."""


class StaleAckError(QueueError):
    """The delivery's lease has ended, so the answer had no effect."""


class UnavailableError(QueueError):
    """The broker cannot serve queues, so the call had no effect."""


class EmptyError(QueueError):
    """The queue has no message ready."""


# The keys are the values of tandem_status in tandem.h.
_BY_STATUS: dict[int, type[Error]] = {
    2: ClosedError, 3: ForkError, 5: TimeoutError, 6: InvalidError, 7: LimitError,
    8: DeniedError, 9: VersionError, 10: ClosedError, 11: NoResponderError, 12: WouldBlockError,
    13: UnconfirmedError, 14: InDoubtError, 15: NotFoundError, 16: ExistsError, 17: InUseError,
    18: UnroutableError, 19: NoConsumerError, 20: QueueFullError, 21: DiskFullError,
    22: SchemaError, 23: StaleAckError, 24: UnavailableError, 25: EmptyError,
}

_AFTER_TIMEOUT: dict[type[Error], type[Error]] = {
    UnconfirmedError: UnconfirmedTimeoutError, InDoubtError: InDoubtTimeoutError,
}

_AFTER_FORK = (
    "Tandem cannot run in a process that was forked from one that had connected. Start the "
    'process with multiprocessing.get_context("spawn"), or fork before the first connect().'
)


def make_error(status: int, text: str, timed_out: bool, unconfirmed: int, published: int) -> Error:
    """Returns the exception for one of the library's failures."""
    kind = _BY_STATUS.get(status, Error)
    if timed_out:
        kind = _AFTER_TIMEOUT.get(kind, kind)
        text = text.replace("context deadline exceeded", "timed out")
    error = kind(_AFTER_FORK if kind is ForkError else text)
    error.published = published
    if isinstance(error, UnconfirmedError):
        error.count = unconfirmed
    return error
