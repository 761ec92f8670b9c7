"""Starts a program as a child, or in this process's place. The host finds what runs a file."""

import errno
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn

from _wardian_native import (
    environment_entries,
    inheritable_descriptors,
    replace_process,
    set_alarm,
    spawn_process,
)

from .. import timers
from ..absent import NO_PROGRAMS, NO_SUCH_PROGRAM
from . import children
from .invocation import Invocation

_SHELL = "/bin/sh"
_ABSENT = (errno.ENOENT, errno.ENOTDIR)


def text_of(word: Any) -> str:
    text = os.fsdecode(word)
    if "\0" in text:
        raise ValueError("embedded null byte")
    return text


def environment_of(entries: Iterable[bytes] | None) -> dict[str, str]:
    """Each entry is like `NAME=value`. Without any, it is this process's own."""
    given = environment_entries() if entries is None else entries
    parts = [text_of(entry).partition("=") for entry in given]
    return {name: value for name, _, value in parts}


def _first_that_starts(
    start: Callable[[bytes, bytes], Any], candidates: Sequence[str], invocation: Invocation
) -> Any:
    name = candidates[0] if len(candidates) == 1 else os.path.basename(candidates[0])
    refusal = None
    for path in candidates:
        try:
            return start(*invocation.encode(path))
        except OSError as error:
            if error.errno in children.LIMITS:
                raise children.explained(error) from None
            if error.errno not in _ABSENT:
                refusal = refusal or error.errno
    if refusal:
        raise OSError(refusal, os.strerror(refusal), name)
    advice = NO_SUCH_PROGRAM if os.path.exists("/bin") else NO_PROGRAMS
    raise OSError(errno.ENOENT, f"{os.strerror(errno.ENOENT)} ({advice})", name)


def spawn(candidates: Sequence[str], invocation: Invocation) -> int:
    children.prepare_to_start(shares_memory=False)
    return children.note_started(_first_that_starts(spawn_process, candidates, invocation))


def replace(candidates: Sequence[str], invocation: Invocation) -> NoReturn:
    if children.own_pid != children.FIRST_PID:
        alarm = timers.INTERVAL_TIMERS[0]
        set_alarm(int(alarm.left() * 1e9), int(alarm.interval * 1e9))
        try:
            _first_that_starts(replace_process, candidates, invocation)
        finally:
            set_alarm(0, 0)
    # The first process has to give the call's outcome, and so stays to wait.
    code = children.exit_code_of(children.waitpid(spawn(candidates, invocation), 0)[1])
    os._exit(code if code >= 0 else 128 - code)


def _as_this_process(arguments: list[str], environment: dict[str, str]) -> Invocation:
    descriptors = {fd: fd for fd in inheritable_descriptors()}
    return Invocation(arguments, environment, os.getcwd(), -1, descriptors)


def execve(path: Any, argv: Sequence[Any], env: Mapping[Any, Any]) -> NoReturn:
    """Runs a program in place of this process."""
    if not argv or not argv[0]:
        raise ValueError("execve: argv must not be empty, nor its first element")
    environment = {text_of(name): text_of(value) for name, value in env.items()}
    if any(["=" in name[1:] or not name for name in environment]):
        raise ValueError("illegal environment variable name")
    replace([text_of(path)], _as_this_process([text_of(word) for word in argv], environment))


def execv(path: Any, argv: Sequence[Any], /) -> NoReturn:
    """Runs a program in place of this process, with the same environment."""
    execve(path, argv, environment_of(None))


def system(command: Any) -> int:
    """Runs a command in a shell, and gives its status as `waitpid` does."""
    sys.audit("os.system", command)
    invocation = _as_this_process(["sh", "-c", text_of(command)], environment_of(None))
    return children.waitpid(spawn([_SHELL], invocation), 0)[1]
