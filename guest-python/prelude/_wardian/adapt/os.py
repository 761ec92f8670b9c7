"""Adds the everyday functions that WASI lacks, and explains those that cannot exist."""

import operator
import pwd
from typing import Any

from _wardian_native import space

from ..absent import NO_PROCESSES, explain_attributes

_PROCESS_FUNCTIONS = "execl execv execve execvp fork kill pipe posix_spawn spawnl system waitpid"
_BLOCK = 1024


def adapt(os: Any) -> None:
    [user] = pwd.getpwall()
    os.getuid = os.geteuid = lambda: user.pw_uid
    os.getgid = os.getegid = lambda: user.pw_gid
    os.getlogin = lambda: user.pw_name
    mask = 0o022

    def chmod(
        path: Any, mode: int, *, dir_fd: int | None = None, follow_symlinks: bool = True
    ) -> None:
        """Files have no modes. It fails where changing one would."""
        operator.index(mode)
        found = os.stat(path, dir_fd=dir_fd)
        if not isinstance(path, int):
            try:
                os.utime(path, ns=(found.st_atime_ns, found.st_mtime_ns), dir_fd=dir_fd)
            except OSError as error:
                raise OSError(error.errno, error.strerror, path) from None

    def statvfs(path: Any) -> Any:
        os.stat(path)
        total, used = space()
        blocks, free = total // _BLOCK, (total - used) // _BLOCK
        return os.statvfs_result((_BLOCK, _BLOCK, blocks, free, free, 0, 0, 0, 0, 255, 1))

    def umask(new: int, /) -> int:
        nonlocal mask
        old, mask = mask, new & 0o777
        return old

    os.chmod, os.statvfs, os.umask = chmod, statvfs, umask
    explain_attributes(os, dict.fromkeys(_PROCESS_FUNCTIONS.split(), NO_PROCESSES))
