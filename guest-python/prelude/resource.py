"""A program's own limits, below the policy's. One that cannot be enforced is refused."""

import errno
import operator
import signal
import time
from collections import namedtuple
from collections.abc import Iterable
from math import inf

from _wardian.processes import children
from _wardian.timers import Timer
from _wardian_native import descriptor_limit, limit_files, limit_memory, memory_size

error = OSError

RLIM_INFINITY = -1
RUSAGE_CHILDREN, RUSAGE_SELF = -1, 0
RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_DATA, RLIMIT_STACK, RLIMIT_CORE, RLIMIT_RSS = range(6)
RLIMIT_NPROC, RLIMIT_NOFILE, RLIMIT_MEMLOCK, RLIMIT_AS = range(6, 10)
RLIMIT_SIGPENDING, RLIMIT_MSGQUEUE, RLIMIT_NICE, RLIMIT_RTPRIO, RLIMIT_RTTIME = range(11, 16)
RLIMIT_OFILE = RLIMIT_NOFILE

struct_rusage = namedtuple(
    "struct_rusage",
    "ru_utime ru_stime ru_maxrss ru_ixrss ru_idrss ru_isrss ru_minflt ru_majflt ru_nswap "
    "ru_inblock ru_oublock ru_msgsnd ru_msgrcv ru_nsignals ru_nvcsw ru_nivcsw",
)

_STACK_BYTES = 12 << 20
_limits: dict[int, tuple[float, float]] = dict.fromkeys(range(16), (inf, inf))
_limits[RLIMIT_STACK] = (_STACK_BYTES, inf)
_processor_timers = (
    Timer(time.process_time, signal.SIGXCPU),
    Timer(time.process_time, signal.SIGKILL),
)


def getpagesize() -> int:
    return 4096


def getrusage(who: int, /) -> struct_rusage:
    """Only the processor's time and the size of memory are counted."""
    if who == RUSAGE_CHILDREN:
        return struct_rusage(children.processor_time, 0.0, children.largest // 1024, *[0] * 13)
    if who != RUSAGE_SELF:
        raise ValueError("invalid who parameter")
    return struct_rusage(time.process_time(), 0.0, memory_size() // 1024, *[0] * 13)


def getrlimit(resource: int, /) -> tuple[int, int]:
    soft, hard = (RLIM_INFINITY if limit == inf else int(limit) for limit in _current(resource))
    return soft, hard


def setrlimit(resource: int, limits: Iterable[int], /) -> None:
    old_hard = _current(resource)[1]
    given = [operator.index(limit) for limit in limits]
    if len(given) != 2:
        raise ValueError("expected a tuple of 2 integers")
    soft, hard = (inf if limit < 0 else limit for limit in given)
    if max(given) >= 2**63:
        raise OverflowError("int too big to convert")
    if soft > hard:
        raise ValueError("current limit exceeds maximum limit")
    if hard > old_hard:
        raise ValueError("not allowed to raise maximum limit")
    if resource == RLIMIT_STACK and soft < _STACK_BYTES:
        raise OSError(errno.ENOTSUP, f"the sandbox cannot enforce a stack below {_STACK_BYTES}")
    # Of the resources that are not named below, nothing here uses any.
    _limits[resource] = soft, hard
    children.own_limits[resource] = given
    if resource == RLIMIT_NPROC:
        children.most_processes = soft
    if resource in (RLIMIT_AS, RLIMIT_DATA):
        limit_memory(min(_soft(RLIMIT_AS), _soft(RLIMIT_DATA)))
    if resource in (RLIMIT_NOFILE, RLIMIT_FSIZE):
        limit_files(_soft(RLIMIT_NOFILE), _soft(RLIMIT_FSIZE))
    if resource == RLIMIT_CPU:
        warning, end = _processor_timers
        warning.set(soft if soft < hard else inf, 1.0)
        end.set(hard)


def _current(resource: int) -> tuple[float, float]:
    if operator.index(resource) not in _limits:
        raise ValueError("invalid resource specified")
    most = descriptor_limit() if resource == RLIMIT_NOFILE else inf
    return min(_limits[resource][0], most), min(_limits[resource][1], most)


def _soft(resource: int) -> int:
    return int(min(_current(resource)[0], 2**63))
