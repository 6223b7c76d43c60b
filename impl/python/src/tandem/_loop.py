"""Runs the library's calls in an event loop, with no thread for any of them."""

import asyncio
import functools
import os
import weakref
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

from ._call import Call, Outcome, described_by, library
from ._message import Message

P = ParamSpec("P")
T = TypeVar("T")

# A task that never has to wait gives the loop a turn after this many calls.
CALLS_PER_TURN = 64


class _Notifier:
    """Wakes the tasks of one loop when the library writes their calls' handles to a pipe."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        opened = Outcome(*library().call("notifier", None, (), 0, Message))
        self.handle = opened.handle
        self.waiting: dict[int, asyncio.Future[None]] = {}
        loop.add_reader(opened.value, functools.partial(self._wake, opened.value))

    def _wake(self, descriptor: int) -> None:
        for number in memoryview(os.read(descriptor, 1 << 16)).cast("Q"):
            ended = self.waiting.get(number)
            if ended is not None and not ended.done():
                ended.set_result(None)


_notifiers: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Notifier]
_notifiers = weakref.WeakKeyDictionary()
_calls_in_turn = 0


def turn_is_over() -> bool:
    """Counts a call that may not wait, and says whether other tasks should run first."""
    global _calls_in_turn
    _calls_in_turn += 1
    return _calls_in_turn % CALLS_PER_TURN == 0


async def run(call: Call[T]) -> T:
    """Runs a call to its end. Cancelling the task cancels it."""
    if call.try_at_once and turn_is_over():
        await asyncio.sleep(0)
    outcome = call.at_once()
    if outcome is None:
        loop = asyncio.get_running_loop()
        notifier = _notifiers.get(loop) or _notifiers.setdefault(loop, _Notifier(loop))
        started = call.start(notifier.handle)
        number = started.number
        try:
            ended = notifier.waiting[number] = loop.create_future()
            await ended
            outcome = call.finish(started, 0)
        finally:
            notifier.waiting.pop(number, None)
            started.free()
    assert outcome is not None
    return call.convert(outcome)


def awaitable(describe: Callable[P, Call[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Returns the coroutine method that runs the call which a function describes."""
    @described_by(describe)
    async def method(*args: P.args, **kwargs: P.kwargs) -> T:
        return await run(describe(*args, **kwargs))
    return method


def opening(describe: Callable[P, Call[Any]], kind: type[T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Is awaitable() for a call whose result is the start of an object of that kind."""
    make: Callable[[Any], T] = kind

    @described_by(describe, kind)
    async def method(*args: P.args, **kwargs: P.kwargs) -> T:
        return make(await run(describe(*args, **kwargs)))
    return method
