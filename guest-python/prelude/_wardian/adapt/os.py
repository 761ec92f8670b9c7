"""Adds the everyday functions that WASI lacks, and explains those that cannot exist."""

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
    change_folder, mask = os.chdir, 0o022

    def chdir(path: Any) -> None:
        change_folder(path)
        # libc keeps the path as it was written, with any `..` in it.
        change_folder(os.path.normpath(os.getcwd()))

    def statvfs(path: Any) -> Any:
        os.stat(path)
        total, used = space()
        blocks, free = total // _BLOCK, (total - used) // _BLOCK
        return os.statvfs_result((_BLOCK, _BLOCK, blocks, free, free, 0, 0, 0, 0, 255, 1))

    def umask(new: int, /) -> int:
        nonlocal mask
        old, mask = mask, new & 0o777
        return old

    os.chdir, os.statvfs, os.umask = chdir, statvfs, umask
    explain_attributes(os, dict.fromkeys(_PROCESS_FUNCTIONS.split(), NO_PROCESSES))
