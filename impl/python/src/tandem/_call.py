"""A description of one of the library's operations, and the way to run it in a thread.

Each operation is described once, by a function that returns a Call. The blocking classes get
their methods by wrapping those functions with blocking(), and tandem.aio does the like.
"""

import dataclasses
import functools
import inspect
import json
import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

from . import _native
from ._errors import Error, InvalidError, make_error
from ._message import Message

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

# Python runs a signal's handler only between calls of the library, so no call waits longer.
SIGNAL_INTERVAL = 0.05


@functools.cache
def library() -> _native.Handle:
    """Loads the library on first use, so that a process that has only imported may fork."""
    path = os.path.join(os.path.dirname(os.path.abspath(__file__)), "libtandem.so")
    return _native.load(os.fsencode(path), make_error)


def seconds(timeout: float | None) -> float:
    """Returns a timeout for the library. One that is negative has passed."""
    if timeout is None:
        return math.inf
    if math.isnan(timeout):
        raise InvalidError("the timeout is not a number")
    return max(0.0, timeout)


class Deadline:
    """The end of a timeout that spans several calls."""

    def __init__(self, timeout: float | None) -> None:
        self._end = time.monotonic() + seconds(timeout)

    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())


class Outcome(NamedTuple):
    """What an operation gave back."""

    json: str | None
    handle: _native.Handle
    messages: list[Any]

    @property
    def value(self) -> Any:
        return json.loads(self.json or "null")


def nothing(outcome: Outcome) -> None:
    return None


def _plain(value: Any) -> object:
    if dataclasses.is_dataclass(value):
        return vars(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if getattr(value, "shape", None) == ():  # It is one of NumPy's numbers.
        return value.item()
    raise TypeError(f"an argument cannot be of {type(value)}")


_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain)


def encode(**arguments: object) -> str:
    """Returns an operation's arguments as JSON."""
    try:
        text = _encoder.encode(arguments)
        text.encode()
    except ValueError as error:
        # The error is not chained, since it holds all the arguments, and one may be a token.
        raise InvalidError(f"an argument is not a finite number or valid text: {error}") from None
    return text


@dataclass
class Call(Generic[T]):
    """An operation that is ready to run."""

    target: _native.Handle
    name: str
    timeout: float | None
    convert: Callable[[Outcome], T]
    arguments: str | None = None
    messages: Sequence[object] = ()
    message_type: type = Message
    # This says that the operation seldom waits, and has no effect when it fails.
    try_at_once: bool = False
    # This holds the objects whose handles the arguments name, so that they are not collected.
    kept: object = None

    def at_once(self) -> Outcome | None:
        """Returns the outcome if there is one to be had without starting a call."""
        is_last_try = seconds(self.timeout) == 0
        if self.try_at_once:
            try:
                return Outcome(*self.target.call(
                    self.name, self.arguments, self.messages, 0, self.message_type))
            except Error:
                if is_last_try:
                    raise
        return None

    def start(self, notifier: _native.Handle | None) -> _native.Handle:
        timeout = seconds(self.timeout)
        return self.target.start(self.name, self.arguments, self.messages, timeout, notifier)

    def finish(self, started: _native.Handle, timeout: float) -> Outcome | None:
        raw = started.finish(timeout, self.message_type)
        return None if raw is None else Outcome(*raw)


def run(call: Call[T]) -> T:
    """Runs a call to its end. Ctrl-C cancels it."""
    outcome = call.at_once()
    if outcome is None:
        started = call.start(None)
        try:
            while outcome is None:
                outcome = call.finish(started, SIGNAL_INTERVAL)
        finally:
            started.free()
    return call.convert(outcome)


def described_by(describe: Callable[..., Call[Any]], result: object = None) -> Callable[[F], F]:
    """Gives a wrapper the name, the docstring and the signature that its users should see."""
    def decorate(wrapper: F) -> F:
        functools.update_wrapper(wrapper, describe)
        signature = inspect.signature(describe)
        returned = result or signature.return_annotation.__args__[0]
        setattr(wrapper, "__signature__", signature.replace(return_annotation=returned))
        wrapper.__annotations__ = {**describe.__annotations__, "return": returned}
        return wrapper
    return decorate


def blocking(describe: Callable[P, Call[T]]) -> Callable[P, T]:
    """Returns the method that runs the call which a function describes."""
    @described_by(describe)
    def method(*args: P.args, **kwargs: P.kwargs) -> T:
        return run(describe(*args, **kwargs))
    return method


def opening(describe: Callable[P, Call[Any]], kind: type[T]) -> Callable[P, T]:
    """Is blocking() for a call whose result is the start of an object of that kind."""
    make: Callable[[Any], T] = kind

    @described_by(describe, kind)
    def method(*args: P.args, **kwargs: P.kwargs) -> T:
        return make(run(describe(*args, **kwargs)))
    return method
