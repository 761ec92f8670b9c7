"""This process's children: starting to have them, waiting for them, and their end with the call."""

import errno
import operator
from collections.abc import Callable
from math import inf
from typing import Any

from _wardian_native import (
    declare_signals,
    has_shared_mapping,
    process_ids,
    reap,
    request_shutdown,
    send_signal,
    set_has_relatives,
    start_turn,
    warnings,
)

from .. import scheduler, timers
from ..absent import NO_SHARED_MEMORY

FIRST_PID = 42
NO_HANG, ALSO_STOPPED = 1, 2
ENDED_WITH_CALL = (
    "a child process ends with the call that started it; start it and wait for it in one call"
)
_CUT_SHORT = "a child process was still running when its call ended, and was stopped"
LIMITS = {
    errno.EAGAIN: "the policy's processes.max allows no more child processes",
    errno.ENOMEM: "another child process would not fit in limits.memory, which they all share",
}
_signal: Any = __import__("_signal")

own_pid = FIRST_PID
# What pools do at the end of a session's call, so that they can start again in a later one.
before_the_end: list[Callable[[], None]] = []
cut_short: set[int] = set()
# What the program has given to `setrlimit`, which a new interpreter has to set again.
own_limits: dict[int, list[int]] = {}
most_processes = inf
# Of the children that have been reaped: their seconds together, and the most bytes that one had.
processor_time, largest = 0.0, 0
_running: set[int] = set()
# Statuses that the host has given, and the program has not asked for yet.
_ended: dict[int, int] = {}
# By the signals' numbers: those that have a handler, and those that are ignored.
_caught = _ignored = 0


def getpid() -> int:
    """Returns this process's number."""
    return own_pid


def getppid() -> int:
    """Returns the number of this process's parent."""
    return process_ids(0)[1]


def note_handler(signal: int, handler: object) -> None:
    global _caught, _ignored
    bit = 1 << signal
    _caught = _caught | bit if callable(handler) else _caught & ~bit
    _ignored = _ignored | bit if handler == _signal.SIG_IGN else _ignored & ~bit
    if scheduler.has_relatives:
        declare_signals(_caught, _ignored)


def _join_family() -> None:
    if not scheduler.has_relatives:
        scheduler.has_relatives = True
        set_has_relatives(True)
        declare_signals(_caught, _ignored)
        request_shutdown()
        start_turn()


def prepare_to_start(*, shares_memory: bool) -> None:
    if has_shared_mapping(True) or (shares_memory and has_shared_mapping(False)):
        raise OSError(errno.ENOTSUP, f"an mmap is open for writing, and {NO_SHARED_MEMORY}")
    if len(_running) + 1 >= most_processes:
        raise OSError(errno.EAGAIN, "RLIMIT_NPROC allows no more processes")
    _join_family()


def explained(error: OSError) -> OSError:
    why = LIMITS.get(error.errno or 0)
    return OSError(error.errno, f"{error.strerror}: {why}") if why else error


def note_started(pid: int) -> int:
    _running.add(pid)
    return pid


def become_child() -> None:
    global own_pid, processor_time, largest
    own_pid = process_ids(0)[0]
    processor_time, largest = 0.0, 0
    timers.end_by_signal = _end_by_signal
    for inherited in (_running, _ended, cut_short):
        inherited.clear()
    _join_family()


def _end_by_signal(signal: int) -> None:
    declare_signals(0, 0)
    send_signal(own_pid, signal)


def _find_ended(which: int, options: int = 0) -> int:
    """0 if no such child has ended yet."""
    global processor_time, largest
    known = which if which > 0 else next(iter(_ended), 0)
    if known in _ended:
        return known
    pid, status, nanoseconds, size = reap(which, bool(options & ALSO_STOPPED))
    if pid:
        processor_time += nanoseconds / 1e9
        largest = max(largest, size)
        if status & 0x7F != 0x7F:
            _running.discard(pid)
        _ended[pid] = status
    return pid


def has_ended(pid: int) -> bool:
    try:
        return _find_ended(pid) != 0
    except ChildProcessError:
        return True


def waitpid(pid: int, options: int, /) -> tuple[int, int]:
    """Waits for a child to end, and gives its number and its status."""
    which = operator.index(pid)
    if not options & NO_HANG:
        scheduler.wait(lambda: _find_ended(which, options))
    found = _find_ended(which, options)
    return found, _ended.pop(found, 0)


def kill(pid: int, signal: int, /) -> None:
    """Sends a signal to a process, or to a group if the number is negative."""
    if pid in _ended:
        return
    if signal and (pid == own_pid or (pid == 0 and not scheduler.has_relatives)):
        timers.send(signal)
        return
    send_signal(pid, signal)
    scheduler.wait(bool, 0)


def end_children() -> None:
    for prepare in before_the_end:
        prepare()
    for pid in sorted(_running):
        if not has_ended(pid):
            send_signal(pid, _signal.SIGKILL)
            _find_ended(pid)
            cut_short.add(pid)
            if _CUT_SHORT not in warnings:
                warnings.append(_CUT_SHORT)
    scheduler.has_relatives = False
    set_has_relatives(False)


def require_not_cut_short(pid: int) -> None:
    if pid in cut_short:
        raise ChildProcessError(errno.ECHILD, f"process {pid} was stopped: {ENDED_WITH_CALL}")


def exit_code_of(status: int) -> int:
    """Negative if a signal has ended the process."""
    if status & 0x7F == 0x7F:
        raise ValueError(f"process stopped by delivery of signal {status >> 8 & 0xFF}")
    return -(status & 0x7F) or status >> 8 & 0xFF
