"""Locks and flags of open files, with Linux's numbers."""

import errno
import operator
import os
import struct
from typing import Any

from _wardian import scheduler
from _wardian_native import (
    duplicate_from,
    file_flags,
    inheritable,
    lock_in_the_way,
    try_lock,
    try_range_lock,
)

LOCK_SH, LOCK_EX, LOCK_NB, LOCK_UN = 1, 2, 4, 8
F_DUPFD, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD_CLOEXEC = 0, 1, 2, 3, 4, 1030
F_GETLK, F_SETLK, F_SETLKW = 5, 6, 7
F_RDLCK, F_WRLCK, F_UNLCK = 0, 1, 2
FD_CLOEXEC = 1

_HOST_LOCKS = {LOCK_UN: 0, LOCK_SH: 1, LOCK_EX: 2}
# By the host's numbers.
_TYPES = (F_UNLCK, F_RDLCK, F_WRLCK)
# Its type, whence, start, length and process.
_FLOCK = struct.Struct("hhqqi")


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


def _range(fd: int, length: int, start: int, whence: int) -> tuple[int, int]:
    if whence != os.SEEK_SET:
        start += os.lseek(fd, 0, os.SEEK_CUR) if whence == os.SEEK_CUR else os.fstat(fd).st_size
    start += min(length, 0)
    if start < 0:
        raise _error(errno.EINVAL)
    return start, abs(length)


def lockf(fd: Any, cmd: int, len: int = 0, start: int = 0, whence: int = 0, /) -> None:
    """Locks a part of a file against other processes."""
    number = _descriptor(fd)
    if cmd != LOCK_UN and not cmd & (LOCK_SH | LOCK_EX):
        raise ValueError("unrecognized lockf argument")
    if cmd != LOCK_UN and not file_flags(number) & (os.O_RDONLY if cmd & LOCK_SH else os.O_WRONLY):
        raise _error(errno.EBADF)
    kind = _HOST_LOCKS[cmd if cmd == LOCK_UN else cmd & LOCK_SH or LOCK_EX]
    request = number, kind, *_range(number, len, start, whence)
    if not cmd & LOCK_NB:
        scheduler.wait(lambda: try_range_lock(*request))
    elif not try_range_lock(*request):
        raise _error(errno.EAGAIN)


def _control_lock(fd: int, cmd: int, request: bytes) -> bytes:
    kind, whence, start, length, _ = _FLOCK.unpack_from(request.ljust(_FLOCK.size, b"\0"))
    if kind not in _TYPES:
        raise _error(errno.EINVAL)
    if cmd != F_GETLK:
        no_wait = LOCK_NB if cmd == F_SETLK and kind != F_UNLCK else 0
        lockf(fd, (LOCK_SH, LOCK_EX, LOCK_UN)[kind] | no_wait, length, start, whence)
        return request
    found, *place = lock_in_the_way(fd, _TYPES.index(kind), *_range(fd, length, start, whence))
    answer = _FLOCK.pack(_TYPES[found], os.SEEK_SET, *place) if found else bytes([F_UNLCK])
    return (answer + request[len(answer) :])[: len(request)]


def fcntl(fd: Any, cmd: int, arg: Any = 0, /) -> int | bytes:
    """Duplicates a descriptor, gets or sets its flags, or does as `lockf` does."""
    number = _descriptor(fd)
    if cmd in (F_GETLK, F_SETLK, F_SETLKW):
        return _control_lock(number, cmd, bytes(memoryview(arg)))
    if cmd in (F_DUPFD, F_DUPFD_CLOEXEC):
        copy = duplicate_from(number, arg)
        inheritable(copy, cmd == F_DUPFD)
        return copy
    if cmd == F_GETFD:
        return 0 if inheritable(number) else FD_CLOEXEC
    if cmd == F_SETFD:
        inheritable(number, not arg & FD_CLOEXEC)
        return 0
    if cmd in (F_GETFL, F_SETFL):
        return file_flags(number) if cmd == F_GETFL else file_flags(number, arg)
    raise OSError(errno.EINVAL, f"the sandbox has no fcntl command {cmd}")


def ioctl(fd: Any, request: int, arg: Any = 0, mutate_flag: bool = True, /) -> int:
    """No file here is a terminal."""
    _descriptor(fd)
    raise _error(errno.ENOTTY)
