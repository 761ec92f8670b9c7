"""Adds the everyday functions that WASI lacks, and explains those that cannot exist."""

import errno
import operator
import os
import posix
import pwd
from typing import Any

from _wardian_native import (
    create_pipe,
    descriptor_limit,
    inheritable,
    process_ids,
    set_group,
    space,
)

from ..absent import explain_attributes
from ..processes import children, forking, programs

_MISSING = "forkpty posix_spawn spawnl"
_ADDED = "chown fchown lchown getegid geteuid getgid getgroups getlogin getuid statvfs"
_BLOCK = 1024
# In place of a folder's descriptor.
_NO_FOLDER = -100
_duplicate_to = posix.dup2
_sysconf = posix.sysconf
_own_times = posix.times
_mark = inheritable


def _dup2(fd: int, fd2: int, inheritable: bool = True) -> int:
    """Makes `fd2` another descriptor for the file of `fd`."""
    _duplicate_to(fd, fd2)
    _mark(fd2, inheritable)
    return fd2


def _set_inheritable(fd: int, inheritable: bool, /) -> None:
    """Says whether a program that this process starts keeps the descriptor."""
    _mark(fd, inheritable)


def _mkfifo(path: Any, mode: int = 0o666, *, dir_fd: int | None = None) -> None:
    """Makes a named pipe."""
    whole = (
        os.fsencode(path) if dir_fd is not None else os.path.join(os.getcwdb(), os.fsencode(path))
    )
    try:
        create_pipe(_NO_FOLDER if dir_fd is None else dir_fd, whole)
    except OSError as error:
        raise OSError(error.errno, error.strerror) from None
    os.umask(mask := os.umask(0))
    os.chmod(path, mode & ~mask, dir_fd=dir_fd)


def _times() -> object:
    """Returns the processor's time of this process and of its children."""
    user, system, _, _, elapsed = _own_times()
    return posix.times_result((user, system, children.processor_time, 0.0, elapsed))


_FOR_PROCESSES: dict[str, object] = {
    "WNOHANG": children.NO_HANG,
    "WUNTRACED": children.ALSO_STOPPED,
    "WCOREDUMP": lambda status: bool(status & 0x80),
    "WEXITSTATUS": lambda status: status >> 8 & 0xFF,
    "WIFEXITED": lambda status: status & 0x7F == 0,
    "WIFSIGNALED": lambda status: status & 0x7F not in (0, 0x7F),
    "WIFSTOPPED": lambda status: status & 0xFF == 0x7F,
    "WSTOPSIG": lambda status: status >> 8 & 0xFF,
    "WTERMSIG": lambda status: status & 0x7F,
    "dup2": _dup2,
    "execv": programs.execv,
    "execve": programs.execve,
    "fork": forking.fork,
    "get_inheritable": lambda fd: inheritable(fd),
    "getpgid": lambda pid: process_ids(pid)[2],
    "getpgrp": lambda: process_ids(0)[2],
    "getpid": children.getpid,
    "getppid": children.getppid,
    "getsid": lambda pid: process_ids(pid)[2],
    "kill": children.kill,
    "killpg": lambda pgid, signal: children.kill(-pgid, signal),
    "mkfifo": _mkfifo,
    "register_at_fork": forking.register_at_fork,
    "set_inheritable": _set_inheritable,
    "setpgid": set_group,
    "setpgrp": lambda: set_group(0, 0),
    # There is no terminal, so a session is only a group.
    "setsid": lambda: set_group(0, 0),
    "sysconf": lambda name: descriptor_limit() if name == "SC_OPEN_MAX" else _sysconf(name),
    "system": programs.system,
    "times": _times,
    "wait": lambda: children.waitpid(-1, 0),
    "waitpid": children.waitpid,
    "waitstatus_to_exitcode": children.exit_code_of,
}


def adapt(os: Any) -> None:
    user = pwd.getpwnam("sandbox")
    os.getuid = os.geteuid = lambda: user.pw_uid
    os.getgid = os.getegid = lambda: user.pw_gid
    os.getlogin = lambda: user.pw_name
    os.getgroups = lambda: [user.pw_gid]

    def chown(
        path: Any, uid: int, gid: int, *, dir_fd: int | None = None, follow_symlinks: bool = True
    ) -> None:
        """Only root could give a file away."""
        found = os.stat(path, dir_fd=dir_fd, follow_symlinks=follow_symlinks)
        if {operator.index(uid), operator.index(gid), found.st_uid} - {-1, user.pw_uid}:
            raise OSError(errno.EPERM, os.strerror(errno.EPERM), path)

    def statvfs(path: Any) -> Any:
        os.stat(path)
        total, used = space()
        blocks, free = total // _BLOCK, (total - used) // _BLOCK
        return os.statvfs_result((_BLOCK, _BLOCK, blocks, free, free, 0, 0, 0, 0, 255, 1))

    os.chown, os.statvfs = chown, statvfs
    os.fchown = lambda fd, uid, gid: chown(fd, uid, gid)
    os.lchown = lambda path, uid, gid: chown(path, uid, gid, follow_symlinks=False)
    for name in _ADDED.split():
        setattr(posix, name, getattr(os, name))
    for module in (os, posix):
        vars(module).update(_FOR_PROCESSES)
    os.__all__ += [name for name in _FOR_PROCESSES if name not in os.__all__]
    explain_attributes(os, dict.fromkeys(_MISSING.split(), "start a program with subprocess"))
