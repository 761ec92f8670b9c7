"""Calls that go on in the library while their caller does something else."""

from __future__ import annotations

import atexit
import os
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from . import _native

T = TypeVar("T")

_under_way: dict[Future[None], _native.Cancel] = {}


def start(
    begin: Callable[[Callable[[], None]], T], cancel: _native.Cancel
) -> tuple[T, Future[None]]:
    """`begin` takes what to call at the end. Gives its handle, and a future of that end."""
    ended: Future[None] = Future()
    # Only `cancel` stops it.
    ended.set_running_or_notify_cancel()

    def on_end() -> None:
        _under_way.pop(ended, None)
        ended.set_result(None)

    _under_way[ended] = cancel
    try:
        return begin(on_end), ended
    except BaseException:
        _under_way.pop(ended, None)
        raise


@atexit.register
def _stop_all() -> None:
    """Each call still has its audit record to write."""
    left = _under_way.copy()
    for cancel in left.values():
        cancel.cancel()
    wait(left)
    _native.finish_messages()


os.register_at_fork(after_in_child=_under_way.clear)
