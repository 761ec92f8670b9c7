"""Adds the timers and the wait for a signal, and tells the host of handlers."""

import errno
import operator
import os
from math import inf
from typing import Any

from _wardian_native import hold_turn

from .. import scheduler, timers
from ..processes import children


class ItimerError(OSError):
    pass


def _timer(which: int, *times: float) -> timers.Timer:
    if operator.index(which) not in range(3) or not all([0 <= time < inf for time in times]):
        raise ItimerError(errno.EINVAL, os.strerror(errno.EINVAL))
    return timers.INTERVAL_TIMERS[which]


def getitimer(which: int, /) -> tuple[float, float]:
    """Returns the timer's delay and interval."""
    timer = _timer(which)
    return timer.left(), timer.interval


def setitimer(which: int, seconds: float, interval: float = 0.0, /) -> tuple[float, float]:
    """Sets a timer, or clears it with zero seconds, and returns its old delay and interval."""
    timer = _timer(which, seconds, interval)
    # One that ran out during a long call of C code must not be cleared unheard.
    hold_turn()
    scheduler.ring_timers()
    old = getitimer(which)
    timer.set(timer.clock() + seconds if seconds else inf, float(interval if seconds else 0))
    return old


def alarm(seconds: int, /) -> int:
    """Arranges for SIGALRM to arrive after that many seconds."""
    left, _ = setitimer(0, operator.index(seconds) % 2**32)
    return max(round(left), 1) if left else 0


def pause() -> None:
    """Waits until a signal arrives."""
    before = scheduler.interruptions
    scheduler.wait(lambda: scheduler.interruptions != before)


def adapt(signal: Any) -> None:
    set_handler = signal._signal.signal

    def set_and_declare(number: int, handler: object, /) -> object:
        earlier = set_handler(number, handler)
        children.note_handler(number, handler)
        return earlier

    signal._signal.signal = set_and_declare
    for added in (alarm, getitimer, pause, setitimer, ItimerError):
        added.__module__ = signal.__name__
        setattr(signal, added.__name__, added)
    vars(signal).update(ITIMER_REAL=0, ITIMER_VIRTUAL=1, ITIMER_PROF=2)
