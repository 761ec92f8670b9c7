"""Host functions that are awaited. The scheduler takes their answers whenever a thread waits."""

import itertools
from collections.abc import Callable, Coroutine
from contextlib import suppress
from time import monotonic
from typing import Any

from _wardian_native import cancel_call, hold_turn, start_call, start_turn

from . import scheduler
from .host_errors import HostError
from .processes import children
from .suspending_calls import call_and_wait, next_answer

# A task that sleeps may be about to do more, so the call is not suspended for this long. A timeout
# does not put that off, since the clock stands still during a suspension.
_SECONDS_FOR_SLEEPERS = 1.0
_ENDED = "the call that started this function has ended, so it has no answer"

_tickets = itertools.count(1)
# Futures: by ticket for the answers, and in order for room to start.
_open: dict[int, Any] = {}
_queued: dict[Any, None] = {}
_last_news = 0.0


def awaitable_function(
    index: int, name: str, description: str
) -> Callable[..., Coroutine[Any, Any, Any]]:
    from asyncio import get_running_loop

    async def function(*args: Any, **kwargs: Any) -> Any:
        # The host has one queue of answers, which is the first process's.
        if children.own_pid != children.FIRST_PID:
            return call_and_wait(index, args, kwargs)
        ticket, loop, future = next(_tickets), get_running_loop(), None
        try:
            while True:
                future = loop.create_future()
                has_started = _start(ticket, future, index, args, kwargs)
                error, value = await future
                if has_started:
                    break
        finally:
            _queued.pop(future, None)
            if _open.pop(ticket, None):
                cancel_call(ticket)
                _let_next_start()
        if error:
            raise error
        return value

    function.__name__ = function.__qualname__ = name
    function.__doc__, function.__module__ = description, "__main__"
    return function


def _start(ticket: int, future: Any, index: int, args: object, kwargs: object) -> bool:
    global _last_news
    hold_turn()
    try:
        if has_started := start_call(ticket, index, args, kwargs):
            _open[ticket] = future
        else:
            _queued[future] = None
        scheduler.wait_for_host, _last_news = _take_answers, monotonic()
        return has_started
    finally:
        start_turn()


def _take_answers(seconds: float, sleeps_until: float) -> None:
    global _last_news
    patience = _last_news + _SECONDS_FOR_SLEEPERS
    may_suspend = (seconds > 0 and sleeps_until > patience) or monotonic() > patience
    while answer := next_answer(seconds, may_suspend):
        ticket, error, value = answer
        _settle(_open.pop(ticket), error, value)
        _let_next_start()
        seconds, may_suspend, _last_news = 0, False, monotonic()
    if answer is not None:
        scheduler.wait_for_host = None
        for ticket in list(_open):
            _settle(_open.pop(ticket), HostError(_ENDED))
        while _queued:
            _let_next_start()


def _let_next_start() -> None:
    if future := next(iter(_queued), None):
        del _queued[future]
        _settle(future)


def _settle(future: Any, error: BaseException | None = None, value: object = None) -> None:
    # It may have been cancelled, or its loop closed.
    if not future.done():
        with suppress(RuntimeError):
            future.set_result((error, value))
