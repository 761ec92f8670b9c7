"""Decides which thread runs. `shim/threads.c` does the switching.

A thread that has to wait pauses, if it can, and whoever gave it the turn goes on. The main thread,
and one that waits inside a call from C, cannot pause: they give turns to the others until they can
go on themselves. No turn ends inside this module's own loops, so it needs no locks.
"""

import itertools
import sys
from _thread import get_ident
from collections.abc import Callable
from math import inf
from time import monotonic
from time import sleep as _real_sleep

from _wardian_native import (
    await_news,
    end_turn_at_next_jump,
    give_turn,
    hold_turn,
    new_thread,
    run_signal_handlers,
    start_turn,
    take_missed_pause,
    warnings,
)

from . import timers

FOREVER = "this would wait forever"
_LATE_SECONDS = 0.1
# The host cannot wait for a function's answer and for another process at once.
_SECONDS_BETWEEN_LOOKS_FOR_ANSWERS = 0.002
_LATE = (
    "a timeout ran out late, because another thread kept its turn while C code was calling it "
    "(as in a sort's key, a cached function, __init__ or an import)"
)
_IMPORT_LOCKS = sys.modules["_frozen_importlib"]._module_locks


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
        self.deadline = self.sleeps_until = inf


main = current = Thread(get_ident())
# Every thread that has not ended, but the main one.
alive: set[Thread] = set()
# Those that are not on the C stack, in the order of their next turns.
_paused: dict[Thread, None] = {}
# How many times signal handlers have run during a wait.
interruptions = 0
# Set while host functions run. It waits up to so many seconds for one, and is told when the next
# sleep ends that is no mere timeout.
wait_for_host: Callable[[float, float], None] | None = None
# Whether this is a child process, or has started one in this call.
has_relatives = False
_idents = itertools.count(main.ident + 1)


def start(function: Callable[[], None], *, daemon: bool) -> Thread:
    thread = Thread(next(_idents), daemon=daemon)
    thread.native = new_thread(function)
    alive.add(thread)
    _paused[thread] = None
    start_turn()
    return thread


def forget_other_threads() -> None:
    """In a forked child, the thread that forked is the only one, and is the main one."""
    global main, wait_for_host
    for thread in {main, *alive} - {current}:
        thread.has_ended = True
    main, wait_for_host = current, None
    alive.clear()
    _paused.clear()


def wait(
    is_ready: Callable[[], object],
    timeout: float | None = None,
    *,
    is_joining: bool = False,
    takes_signals: bool = True,
    sleeps_until: float = inf,
) -> bool:
    """Returns True once `is_ready` does, with no other thread having run since.

    `is_joining` says that only the end of a thread can make it true.
    """
    global interruptions
    me, deadline = current, inf if timeout is None else monotonic() + timeout
    only_joins = is_joining and timeout is None and me is main
    was_kept = False
    hold_turn()
    try:
        has_waited = False
        while True:
            timers.ring()
            if wait_for_host and (alive or timeout == 0) and not is_ready():
                wait_for_host(0, 0)
            if takes_signals and run_signal_handlers():
                interruptions += 1
            if is_ready():
                return True
            if has_waited and monotonic() >= deadline:
                return False
            me.is_ready, me.deadline, has_waited = is_ready, deadline, True
            me.sleeps_until = sleeps_until
            if not _pause():
                was_kept = me is not main
                if not _give_turns(is_ready, only_joins):
                    _idle(deadline)
            if me is main and take_missed_pause() and timeout:
                _warn_if_late(deadline)
    finally:
        me.is_ready, me.deadline, me.sleeps_until = _always, inf, inf
        start_turn()
        if was_kept:
            # Or a loop of such waits would never let the threads below it go on.
            end_turn_at_next_jump()


def _warn_if_late(deadline: float) -> None:
    if monotonic() > deadline + _LATE_SECONDS and _LATE not in warnings:
        warnings.append(_LATE)


def end_main_turn() -> None:
    try:
        if not is_importing():
            if wait_for_host:
                wait_for_host(0, 0)
            _give_turns(bool, False)
    finally:
        ring_timers()


def ring_timers() -> None:
    try:
        timers.ring()
        run_signal_handlers()
    finally:
        start_turn()


def is_importing() -> bool:
    """Import locks cannot tell threads apart, so no turn ends while one is held."""
    return any([lock.count for held in list(_IMPORT_LOCKS.values()) if (lock := held())])


def sleep(seconds: float, /) -> None:
    """Suspends the calling thread for the given number of seconds."""
    is_alone = not (alive or timers.running or wait_for_host or has_relatives)
    if not is_alone and isinstance(seconds, int | float) and seconds >= 0:
        wait(bool, seconds, sleeps_until=monotonic() + seconds)
    else:
        _real_sleep(seconds)


def _pause() -> bool:
    me = current
    if me is main:
        return False
    turns = me.turns
    end_turn_at_next_jump()
    for _ in (None,):
        pass
    hold_turn()
    return me.turns != turns


def _can_go_on(thread: Thread) -> object:
    try:
        return thread.is_ready()
    except OSError:
        # It asks again in its own turn, and then gets the error itself.
        return True


def _give_turns(until: Callable[[], object], main_only_joins: bool) -> bool:
    """Gives a turn to each thread that can use one, and says whether any could."""
    global current
    me, any_ran, now = current, False, monotonic()
    for thread in list(_paused):
        if thread not in _paused or not (thread.deadline <= now or _can_go_on(thread)):
            continue
        del _paused[thread]
        thread.turns += 1
        current, any_ran = thread, True
        try:
            thread.has_ended = give_turn(thread.native, main_only_joins)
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
    wake = min([deadline, timers.next_in_sleep(), *[thread.deadline for thread in _paused]])
    if has_relatives:
        seconds = max(0, wake - monotonic())
        if wait_for_host:
            wait_for_host(0, 0)
            seconds = min(seconds, _SECONDS_BETWEEN_LOOKS_FOR_ANSWERS)
        if await_news(seconds):
            return
    elif wait_for_host:
        sleeps_until = min([thread.sleeps_until for thread in (current, *_paused)])
        wait_for_host(max(0, wake - monotonic()), sleeps_until)
        return
    elif wake < inf:
        _real_sleep(max(0, wake - monotonic()))
        return
    reason = f"no other {'thread or process' if has_relatives else 'thread'} can go on"
    if current is not main:
        reason += (
            ". Threads take turns here, and one cannot give up its turn inside a call from C code "
            "(such as map or a file's read), so wait in a plain function"
        )
    raise RuntimeError(f"{FOREVER}: {reason}")
