"""Adds the everyday functions that WASI lacks, and explains those that cannot exist."""

import errno
import importlib
import operator
import posix
import pwd
from typing import Any

from _wardian_native import space

from ..absent import NO_PROCESSES, explain_attributes

_PROCESS_FUNCTIONS = "execl execv execve execvp fork posix_spawn spawnl system"
_ADDED = "chown fchown lchown getegid geteuid getgid getgroups getlogin getuid kill statvfs"
_BLOCK = 1024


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

    def kill(pid: int, signal: int, /) -> None:
        """The sandbox's one process can signal itself."""
        if pid not in (0, os.getpid()):
            raise OSError(errno.ESRCH, os.strerror(errno.ESRCH))
        if signal:
            importlib.import_module("_wardian.timers").send(signal)

    def waitpid(pid: int, options: int, /) -> tuple[int, int]:
        raise OSError(errno.ECHILD, os.strerror(errno.ECHILD))

    def statvfs(path: Any) -> Any:
        os.stat(path)
        total, used = space()
        blocks, free = total // _BLOCK, (total - used) // _BLOCK
        return os.statvfs_result((_BLOCK, _BLOCK, blocks, free, free, 0, 0, 0, 0, 255, 1))

    os.chown, os.kill, os.statvfs, os.waitpid = chown, kill, statvfs, waitpid
    os.waitstatus_to_exitcode = lambda status: -(status & 0x7F) or status >> 8 & 0xFF
    os.fchown = lambda fd, uid, gid: chown(fd, uid, gid)
    os.lchown = lambda path, uid, gid: chown(path, uid, gid, follow_symlinks=False)
    for name in _ADDED.split():
        setattr(posix, name, getattr(os, name))
    explain_attributes(os, dict.fromkeys(_PROCESS_FUNCTIONS.split(), NO_PROCESSES))
