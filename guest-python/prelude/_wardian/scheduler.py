"""Decides which thread runs. `shim/threads.c` does the switching.

A thread that has to wait pauses, if it can, and whoever gave it the turn goes on. The main thread,
and one that waits inside a call from C, cannot pause: they give turns to the others until they can
go on themselves. No turn ends inside this module's own loops, so it needs no locks.
"""

import itertools
from _thread import get_ident
from collections.abc import Callable
from math import inf
from time import monotonic
from time import sleep as _real_sleep

from _wardian_native import give_turn, new_thread, set_jumps_left


def _always() -> bool:
    return True


class Thread:
    def __init__(self, ident: int, *, daemon: bool = False) -> None:
        self.ident = ident
        self.daemon = daemon
        self.has_ended = False
        self.native: object = None
        self.turns = 0
        self.is_ready: Callable[[], object] = _always
        self.deadline = inf


main = current = Thread(get_ident())
# Every thread that has not ended, but the main one.
alive: set[Thread] = set()
# Those that are not on the C stack, in the order of their next turns.
_paused: dict[Thread, None] = {}
_idents = itertools.count(main.ident + 1)


def start(function: Callable[[], None], *, daemon: bool) -> Thread:
    thread = Thread(next(_idents), daemon=daemon)
    thread.native = new_thread(function)
    alive.add(thread)
    _paused[thread] = None
    set_jumps_left(None)
    return thread


def wait(is_ready: Callable[[], object], timeout: float | None = None) -> bool:
    """Returns True once `is_ready` does, with no other thread having run since."""
    me, deadline = current, inf if timeout is None else monotonic() + timeout
    set_jumps_left(0)
    try:
        while not is_ready():
            me.is_ready, me.deadline = is_ready, deadline
            if not (_pause() or _give_turns(is_ready)):
                _idle(deadline)
            if monotonic() >= deadline:
                return bool(is_ready())
        return True
    finally:
        me.is_ready, me.deadline = _always, inf
        set_jumps_left(None)


def let_other_threads_run() -> None:
    set_jumps_left(0)
    try:
        _give_turns(bool)
    finally:
        set_jumps_left(None)


def sleep(seconds: float, /) -> None:
    """Suspends the calling thread for the given number of seconds."""
    if alive and isinstance(seconds, int | float) and seconds >= 0:
        wait(bool, seconds)
    else:
        _real_sleep(seconds)


def _pause() -> bool:
    me = current
    if me is main:
        return False
    turns = me.turns
    set_jumps_left(1)
    for _ in (None,):
        pass
    set_jumps_left(0)
    return me.turns != turns


def _give_turns(until: Callable[[], object]) -> bool:
    """Gives a turn to each thread that can use one, and says whether any could."""
    global current
    me, any_ran, now = current, False, monotonic()
    for thread in list(_paused):
        if thread not in _paused or not (thread.deadline <= now or thread.is_ready()):
            continue
        del _paused[thread]
        thread.turns += 1
        current, any_ran = thread, True
        try:
            thread.has_ended = give_turn(thread.native)
        finally:
            current = me
            if thread.has_ended:
                alive.remove(thread)
            else:
                _paused[thread] = None
        if until():
            break
    return any_ran


def _idle(deadline: float) -> None:
    wake = min([deadline, *[thread.deadline for thread in _paused]])
    if wake < inf:
        _real_sleep(max(0, wake - monotonic()))
        return
    reason = "no other thread can go on"
    if current is not main:
        reason += (
            ". Threads take turns here, and one cannot give up its turn inside a call from C code "
            "(such as map, iter or functools.partial), so wait in a plain function"
        )
    raise RuntimeError(f"this would wait forever: {reason}")
