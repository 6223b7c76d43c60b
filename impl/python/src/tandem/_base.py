"""What the blocking classes and those of tandem.aio have in common."""

import asyncio
import atexit
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from . import _native
from ._call import Call, Deadline, nothing, run
from ._errors import Error, InvalidError, TimeoutError, WouldBlockError
from ._events import EventHandler, logger
from ._message import Buffer, Message, QueuedMessage

DEFAULT_TIMEOUT = 30.0
"""How long connecting and closing wait by default."""
# This bounds the closing of all the clients that are still open when the program ends.
EXIT_TIMEOUT = 5.0
# This bounds the closing at the end of a with block that was interrupted or cancelled.
INTERRUPTED_TIMEOUT = 1.0
# Closing waits this long for a callback that is running, which may itself be waiting to close.
CALLBACK_GRACE = 0.25


@dataclass
class Opened:
    """What an object is made from."""

    handle: _native.Handle
    subject: str
    client: Any = None
    callback: Callable[[Any], object] | None = None
    on_event: EventHandler | None = None


class Resource:
    """An object that has one of the library's handles."""

    def __init__(self, opened: Opened) -> None:
        self._handle = opened.handle
        self._subject = opened.subject
        self._client = opened.client
        self._callback = opened.callback
        self._on_event = opened.on_event

    def _closing(self, timeout: float | None) -> Call[None]:
        return Call(self._handle, "close", timeout, nothing)

    def _check_readable(self) -> None:
        if self._callback is not None:
            raise InvalidError(f"the messages of the {self._subject} go to its callback")

    def _timed_out(self) -> TimeoutError:
        return TimeoutError(f"timed out waiting for a message from the {self._subject}")

    def __repr__(self) -> str:
        return f"<tandem {self._subject}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"the {self._subject} cannot be pickled: connect in each process")


def timeout_after(error: BaseException | None) -> float:
    """Returns how long the end of a with block may wait."""
    interrupted = isinstance(error, (KeyboardInterrupt, asyncio.CancelledError))
    return INTERRUPTED_TIMEOUT if interrupted else DEFAULT_TIMEOUT


def report_closing(failure: Error, error: BaseException | None, subject: str) -> None:
    """Raises a failure to close, unless that would hide the error that ended a with block."""
    if error is None:
        raise failure
    logger.warning("closing the %s: %s", subject, failure)


class BaseClient(Resource):
    """The part of a client that never waits."""

    def __init__(self, opened: Opened) -> None:
        super().__init__(opened)
        self._publish = opened.handle.publish
        _open_clients.add(self)
        _close_when_worker_ends()

    def _describe(self) -> Any:
        return run(Call(self._handle, "describe", 0, lambda given: given.value, try_at_once=True))

    def _forget(self) -> None:
        _open_clients.discard(self)

    def _close_at_exit(self, timeout: float) -> None:
        self._forget()
        run(self._closing(timeout))

    @property
    def id(self) -> int:
        """The name by which peers know this client, in Message.publisher and Event.peer."""
        return int(self._describe()["id"])

    @property
    def mode(self) -> str:
        """The broker's mode: "routing", "direct" or "overlay"."""
        return str(self._describe()["mode"])

    @property
    def max_payload(self) -> int:
        """The size in bytes of the largest payload that the broker allows."""
        return int(self._describe()["max_payload"])

    def try_publish(self, topic: str, payload: Buffer, **fields: Any) -> bool:
        """Publishes a message if that takes no wait, and says whether it did.

        A topic's first use takes a wait, so call register() beforehand.
        """
        if not fields and self._publish(topic, payload):
            return True
        try:
            run(publishing(self, Message(topic, payload, **fields), 0))
        except WouldBlockError:
            return False
        return True


def publishing(client: BaseClient, message: object, timeout: float | None) -> Call[None]:
    return Call(client._handle, "publish", timeout, nothing, messages=[message], try_at_once=True)


class BaseDelivery(QueuedMessage):
    """The part of a delivery that never waits."""

    _handle: _native.Handle
    # The consumer would close if it were collected, and that would end the delivery's lease.
    _consumer: object

    def _answerable(self) -> _native.Handle:
        if not hasattr(self, "_handle"):
            raise InvalidError("this delivery takes no answer: it is a copy, or came with no_ack")
        return self._handle

    def ack_nowait(self) -> None:
        """Is ack() without the wait. If it is not confirmed, closing the consumer says so."""
        self._answerable().call("ack_async", None, (), 0, Message)


_open_clients: set[BaseClient] = set()


@atexit.register
def _close_open_clients() -> None:
    """Sends what a program has published, even if it never closed its clients."""
    deadline = Deadline(EXIT_TIMEOUT)
    for client in list(_open_clients):
        try:
            client._close_at_exit(deadline.left())
        except Error as error:
            logger.warning("closing the %s at exit: %s", client._subject, error)


_worker_finalizers: list[object] = []


def _close_when_worker_ends() -> None:
    """Covers the workers that multiprocessing has forked, which end without running atexit."""
    util: Any = sys.modules.get("multiprocessing.util")
    if util and not _worker_finalizers and sys.modules["multiprocessing"].parent_process():
        _worker_finalizers.append(util.Finalize(None, _close_open_clients, exitpriority=0))


# The clients of a forked child are its parent's to close.
os.register_at_fork(after_in_child=_open_clients.clear)
