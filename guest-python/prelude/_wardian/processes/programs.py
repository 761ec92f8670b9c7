"""Finds a program, and starts it as a child or in this process's place."""

import errno
import marshal
import os
import stat
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

from _wardian_native import (
    environment_entries,
    inheritable_descriptors,
    replace_process,
    spawn_process,
)

from ..absent import NO_PROGRAMS
from . import children

_MARK_OF_PYTHON = b"\0wardian program\n"
_LONGEST_FIRST_LINE = 256

# The parts of the policy that a new interpreter has to apply again.
settings: dict[str, Any] = {}


def _error(number: int, name: object) -> OSError:
    return OSError(number, os.strerror(number), name)


def _missing(name: str) -> OSError:
    return OSError(errno.ENOENT, f"{os.strerror(errno.ENOENT)} ({NO_PROGRAMS})", name)


def _first_line(path: str, name: str) -> bytes | None:
    """None if there is no such file."""
    try:
        mode = os.stat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not (stat.S_ISREG(mode) and mode & stat.S_IXUSR):
        raise _error(errno.EACCES, name)
    with open(path, "rb", buffering=0) as file:
        return file.read(_LONGEST_FIRST_LINE)


def python_arguments(
    candidates: Iterable[str], arguments: Sequence[str], folder: str, name: str
) -> list[str]:
    """The command line of the Python that runs the first of `candidates` that exists."""
    for path in candidates:
        start = _first_line(os.path.join(folder, path), name)
        if start == _MARK_OF_PYTHON:
            return list(arguments)
        if start is not None:
            return [*_interpreter(start, name), path, *arguments[1:]]
    raise _missing(name)


def _interpreter(start: bytes, name: str) -> list[str]:
    if not start.startswith(b"#!"):
        raise _error(errno.ENOEXEC, name)
    words = os.fsdecode(start[2:].partition(b"\n")[0]).split()
    if words and os.path.basename(words[0]) == "env":
        words = [word for word in words[1:] if word != "-S"]
    if not words or not os.path.exists(f"/usr/bin/{os.path.basename(words[0])}"):
        raise _missing(words[0] if words else name)
    return words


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


def _encode(
    arguments: list[str],
    environment: Mapping[str, str],
    folder: str,
    mask: int,
    descriptors: Mapping[int, int],
) -> tuple[bytes, bytes]:
    if mask < 0:
        os.umask(mask := os.umask(0))
    state = dict(environment), folder, mask, list(descriptors), children.ignored_signals()
    pairs = b"".join([struct.pack("<ii", *pair) for pair in descriptors.items()])
    return marshal.dumps((arguments, *state, children.own_limits, settings)), pairs


def spawn(
    arguments: list[str],
    environment: Mapping[str, str],
    folder: str,
    mask: int,
    descriptors: Mapping[int, int],
) -> int:
    """`descriptors` has this process's for each of the child's. A negative mask is inherited."""
    children.prepare_to_start(shares_memory=False)
    try:
        pid = spawn_process(*_encode(arguments, environment, folder, mask, descriptors))
    except OSError as error:
        raise children.explained(error) from None
    return children.note_started(pid)


def replace(
    arguments: list[str],
    environment: Mapping[str, str],
    folder: str,
    mask: int,
    descriptors: Mapping[int, int],
) -> NoReturn:
    if children.own_pid != children.FIRST_PID:
        replace_process(*_encode(arguments, environment, folder, mask, descriptors))
    # The first process has to give the call's outcome, and so stays to wait.
    pid = spawn(arguments, environment, folder, mask, descriptors)
    code = children.exit_code_of(children.waitpid(pid, 0)[1])
    os._exit(code if code >= 0 else 128 - code)


def execve(path: Any, argv: Sequence[Any], env: Mapping[Any, Any]) -> NoReturn:
    """Runs a program in place of this process."""
    if not argv or not argv[0]:
        raise ValueError("execve: argv must not be empty, nor its first element")
    environment = {text_of(name): text_of(value) for name, value in env.items()}
    if any(["=" in name[1:] or not name for name in environment]):
        raise ValueError("illegal environment variable name")
    name, folder = text_of(path), os.getcwd()
    arguments = python_arguments([name], [text_of(word) for word in argv], folder, name)
    replace(arguments, environment, folder, -1, {fd: fd for fd in inheritable_descriptors()})


def execv(path: Any, argv: Sequence[Any], /) -> NoReturn:
    """Runs a program in place of this process, with the same environment."""
    execve(path, argv, environment_of(None))
