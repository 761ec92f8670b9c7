"""Timers that send signals. `shim/threads.c` watches the clock, and the scheduler rings them."""

import os
import sys
from _thread import interrupt_main
from collections.abc import Callable
from math import inf
from time import monotonic, process_time
from typing import Any

from _wardian_native import hold_turn, set_next_timer, start_turn

_signal: Any = __import__("_signal")
_IGNORED_BY_DEFAULT = (_signal.SIGCHLD, _signal.SIGCONT, _signal.SIGURG, _signal.SIGWINCH)


class Timer:
    def __init__(self, clock: Callable[[], float], signal: int) -> None:
        self.clock, self.signal = clock, signal
        self.due, self.interval = inf, 0.0

    def left(self) -> float:
        """A timer that is set never reads zero."""
        return max(self.due - self.clock(), 1e-6) if self in running else 0.0

    def set(self, due: float, interval: float = 0.0) -> None:
        hold_turn()
        self.due, self.interval = due, interval
        running[self] = None
        _watch_the_clock()
        start_turn()


running: dict[Timer, None] = {}
# By the numbers of ITIMER_REAL, ITIMER_VIRTUAL and ITIMER_PROF.
INTERVAL_TIMERS = (
    Timer(monotonic, _signal.SIGALRM),
    Timer(process_time, _signal.SIGVTALRM),
    Timer(process_time, _signal.SIGPROF),
)


def _end_call(signal: int) -> None:
    # As a shell reports it.
    print(_signal.strsignal(signal), file=sys.__stderr__)
    os._exit(128 + signal)


# A child process has its own, so that its parent learns of the signal.
end_by_signal: Callable[[int], None] = _end_call


def send(signal: Any) -> None:
    """The main thread runs the handler at its next chance."""
    if _signal.getsignal(signal) not in (_signal.SIG_DFL, None):
        interrupt_main(signal)
    elif signal not in _IGNORED_BY_DEFAULT:
        end_by_signal(signal)


def ring() -> None:
    """The turn must be held."""
    if not running:
        return
    for timer in list(running):
        if (late := timer.clock() - timer.due) >= 0:
            timer.due += (late // timer.interval + 1) * timer.interval if timer.interval else inf
            send(timer.signal)
    _watch_the_clock()


def next_in_sleep() -> float:
    return INTERVAL_TIMERS[0].due


def cancel_timers() -> None:
    for timer in INTERVAL_TIMERS:
        timer.due = inf
    _watch_the_clock()


def _watch_the_clock() -> None:
    for timer in [timer for timer in running if timer.due == inf]:
        del running[timer]
    set_next_timer(min([inf, *[timer.due - timer.clock() + monotonic() for timer in running]]))
