"""Lets a thread wait for a SQLite database that another thread has locked."""

from collections.abc import Callable
from operator import call
from time import monotonic
from typing import Any

from . import scheduler

_BUSY = 5
_PAUSE_SECONDS = 0.005
# For each thread in `retry_while_busy`, how long SQLite thinks that it has slept.
_skipped: dict[scheduler.Thread, float] = {}


def wait_for_database(seconds: float) -> None:
    if scheduler.current in _skipped:
        _skipped[scheduler.current] += seconds
    else:
        scheduler.wait(bool, seconds, takes_signals=False)


def retry_while_busy(method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A twin. It waits outside of SQLite, where the thread can pause for the main one."""
    me, started = scheduler.current, monotonic()
    while True:
        _skipped[me] = 0.0
        try:
            return call(method, *args, **kwargs)
        except Exception as error:
            is_busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == _BUSY
            if not (is_busy and monotonic() < started + _skipped.get(me, 0.0)):
                raise
        finally:
            _skipped.pop(me, None)
        scheduler.wait(bool, _PAUSE_SECONDS)
