"""Starts a program for `subprocess` and `multiprocessing`, with no fork unless one is needed."""

import errno
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from _wardian.processes import forking, programs
from _wardian.processes.invocation import Invocation
from _wardian_native import inheritable, inheritable_descriptors, set_group


def fork_exec(
    args: Sequence[Any],
    executable_list: Sequence[bytes],
    close_fds: bool,
    pass_fds: tuple[int, ...],
    cwd: Any,
    env: Sequence[bytes] | None,
    p2cread: int,
    p2cwrite: int,
    c2pread: int,
    c2pwrite: int,
    errread: int,
    errwrite: int,
    errpipe_read: int,
    errpipe_write: int,
    restore_signals: bool,
    call_setsid: bool,
    pgid_to_set: int,
    gid: int | None,
    extra_groups: Sequence[int] | None,
    uid: int | None,
    child_umask: int,
    preexec_fn: Callable[[], object] | None,
    allow_vfork: bool,
    /,
) -> int:
    """What would fail between the fork and the `exec` is raised here."""
    words = [programs.text_of(word) for word in args]
    candidates = [programs.text_of(path) for path in executable_list]
    folder = os.getcwd() if cwd is None else _checked_folder(cwd)
    environment = programs.environment_of(env)

    kept = [fd for fd in inheritable_descriptors() if fd <= 2 or not close_fds]
    descriptors = {fd: fd for fd in (*kept, *pass_fds) if fd != errpipe_write}
    for stream, given in enumerate((p2cread, c2pwrite, errwrite)):
        if given != -1:
            descriptors[stream] = given
    group = 0 if call_setsid else pgid_to_set

    if preexec_fn in (None, os.setsid, os.setpgrp):
        pid = programs.spawn(
            candidates, Invocation(words, environment, folder, child_umask, descriptors)
        )
        if preexec_fn or group >= 0:
            # It may have had a turn, and ended.
            with suppress(ProcessLookupError):
                set_group(pid, 0 if preexec_fn else group)
        return pid
    pid = forking.fork()
    if pid == 0:
        failure = "SubprocessError:0:Exception occurred in preexec_fn."
        try:
            _prepare_child(preexec_fn, folder, group, descriptors, errpipe_write)
            own = {fd: fd for fd in descriptors if _is_open(fd)}
            invocation = Invocation(
                words, programs.environment_of(env), os.getcwd(), child_umask, own
            )
            try:
                programs.replace(candidates, invocation)
            except OSError as error:
                failure = f"OSError:{error.errno:x}:"
        finally:
            _report_failure(errpipe_write, failure)
    return pid


def _checked_folder(cwd: Any) -> str:
    folder = programs.text_of(cwd)
    try:
        os.stat(os.path.join(folder, "."))
    except OSError as error:
        raise OSError(error.errno, error.strerror, cwd) from None
    if not folder:
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), cwd)
    return os.path.realpath(folder)


def _is_open(fd: int) -> bool:
    try:
        inheritable(fd)
    except OSError:
        return False
    return True


def _prepare_child(
    function: Any, folder: str, group: int, descriptors: dict[int, int], errors: int
) -> None:
    import fcntl

    # By way of copies, since one stream may be given as another.
    moved = {new: own for new, own in descriptors.items() if new != own}
    copies = {new: fcntl.fcntl(own, fcntl.F_DUPFD, errors) for new, own in moved.items()}
    for new, copy in copies.items():
        os.dup2(int(copy), new)
    os.chdir(folder)
    if group >= 0:
        set_group(0, group)
    function()


def _report_failure(errors: int, failure: str) -> NoReturn:
    os.write(errors, failure.encode())
    os._exit(255)
