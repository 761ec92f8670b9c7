"""Turns processes on, which the module takes WASI to lack."""

import functools
import io
import os
from _posixsubprocess import fork_exec
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .. import scheduler
from ..processes import children, pipe_files

_USED_IN_DEL = "waitpid waitstatus_to_exitcode WIFSTOPPED WSTOPSIG WNOHANG"


def _unless_cut_short(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def checked(self: Any, *args: Any, **kwargs: Any) -> Any:
        children.require_not_cut_short(self.pid)
        return method(self, *args, **kwargs)

    return checked


def adapt(subprocess: Any) -> None:
    subprocess._can_fork_exec, subprocess._fork_exec = True, fork_exec
    for name in _USED_IN_DEL.split():
        setattr(subprocess._del_safe, name, staticmethod(getattr(os, name)))
    subprocess.io = ModuleType("io")
    vars(subprocess.io).update(
        vars(io), open=pipe_files.open_pipe, TextIOWrapper=pipe_files.as_text
    )
    popen = subprocess.Popen
    wait, send_signal = popen._wait, popen.send_signal

    def wait_without_polling(self: Any, timeout: float | None) -> int:
        is_known = timeout is None or self.returncode is not None
        if not (is_known or scheduler.wait(lambda: children.has_ended(self.pid), timeout)):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return int(wait(self, None))

    @functools.wraps(send_signal)
    def signal_if_there(self: Any, sig: int) -> None:
        if self.pid not in children.cut_short:
            send_signal(self, sig)

    popen._wait, popen.send_signal = wait_without_polling, signal_if_there
    for name in ("communicate", "poll", "wait"):
        setattr(popen, name, _unless_cut_short(getattr(popen, name)))
