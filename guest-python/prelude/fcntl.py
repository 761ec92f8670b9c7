"""Locks and flags of open files, with Linux's numbers."""

import errno
import operator
import os
from typing import Any

from _wardian import scheduler
from _wardian_native import duplicate_from, file_flags, try_lock

LOCK_SH, LOCK_EX, LOCK_NB, LOCK_UN = 1, 2, 4, 8
F_DUPFD, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD_CLOEXEC = 0, 1, 2, 3, 4, 1030
F_GETLK, F_SETLK, F_SETLKW = 5, 6, 7
F_RDLCK, F_WRLCK, F_UNLCK = 0, 1, 2
FD_CLOEXEC = 1

_HOST_LOCKS = {LOCK_UN: 0, LOCK_SH: 1, LOCK_EX: 2}


def _error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def _descriptor(file: Any) -> int:
    if not (isinstance(file, int) or hasattr(file, "fileno")):
        raise TypeError("argument must be an int, or have a fileno() method.")
    fd = operator.index(file if isinstance(file, int) else file.fileno())
    if fd < 0:
        raise ValueError(f"file descriptor cannot be a negative integer ({fd})")
    file_flags(fd)
    return fd


def flock(fd: Any, operation: int, /) -> None:
    """Locks a file against its other opens."""
    number, kind = _descriptor(fd), _HOST_LOCKS.get(operation & ~LOCK_NB)
    if kind is None:
        raise _error(errno.EINVAL)
    if not operation & LOCK_NB:
        # The scheduler also asks on a waiting thread's behalf, which then has the lock.
        scheduler.wait(lambda: try_lock(number, kind))
    elif not try_lock(number, kind):
        raise _error(errno.EAGAIN)


def lockf(fd: Any, cmd: int, len: int = 0, start: int = 0, whence: int = 0, /) -> None:
    """Such a lock belongs to the process, and there is no other process to refuse."""
    flags = file_flags(_descriptor(fd))
    if cmd != LOCK_UN and not cmd & (LOCK_SH | LOCK_EX):
        raise ValueError("unrecognized lockf argument")
    if cmd != LOCK_UN and not flags & (os.O_RDONLY if cmd & LOCK_SH else os.O_WRONLY):
        raise _error(errno.EBADF)


def fcntl(fd: Any, cmd: int, arg: Any = 0, /) -> int | bytes:
    """Duplicates a descriptor, gets or sets its flags, or does as `lockf` does."""
    number = _descriptor(fd)
    if cmd in (F_GETLK, F_SETLK, F_SETLKW):
        request = bytes(memoryview(arg))
        if cmd == F_GETLK:
            return bytes([F_UNLCK]) + request[1:]
        if request[0] > F_UNLCK:
            raise _error(errno.EINVAL)
        lockf(number, (LOCK_SH, LOCK_EX, LOCK_UN)[request[0]])
        return request
    if cmd in (F_DUPFD, F_DUPFD_CLOEXEC):
        return duplicate_from(number, arg)
    if cmd in (F_GETFD, F_SETFD):
        return FD_CLOEXEC if cmd == F_GETFD else 0
    if cmd in (F_GETFL, F_SETFL):
        return file_flags(number) if cmd == F_GETFL else file_flags(number, arg)
    raise OSError(errno.EINVAL, f"the sandbox has no fcntl command {cmd}")


def ioctl(fd: Any, request: int, arg: Any = 0, mutate_flag: bool = True, /) -> int:
    """No file here is a terminal."""
    _descriptor(fd)
    raise _error(errno.ENOTTY)
