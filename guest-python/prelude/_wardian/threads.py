"""The locks and thread functions of `_thread`, on top of the scheduler."""

import _thread
import sys
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from . import scheduler


class Lock:
    __slots__ = ("__weakref__", "_locked")

    def __init__(self) -> None:
        self._locked = False

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if timeout != -1:
            if not blocking:
                raise ValueError("can't specify a timeout for a non-blocking call")
            if timeout < 0:
                raise ValueError("timeout value must be a non-negative number")
        if self._locked:
            limit = None if timeout == -1 else timeout
            if not (blocking and scheduler.wait(self._is_free, limit)):
                return False
        self._locked = True
        return True

    __enter__ = acquire

    def release(self) -> None:
        if not self._locked:
            raise RuntimeError("release unlocked lock")
        self._locked = False

    def __exit__(self, *exception: object) -> None:
        self.release()

    def locked(self) -> bool:
        return self._locked

    def _is_free(self) -> bool:
        return not self._locked

    def _at_fork_reinit(self) -> None:
        self._locked = False

    def __repr__(self) -> str:
        return f"<{'locked' if self._locked else 'unlocked'} _thread.lock object at {id(self):#x}>"


class _Handle:
    def __init__(self, thread: scheduler.Thread | None = None) -> None:
        self.thread = thread
        self._is_done = False

    @property
    def ident(self) -> int:
        return self.thread.ident if self.thread else 0

    def is_done(self) -> bool:
        return self._is_done or bool(self.thread and self.thread.has_ended)

    def join(self, timeout: float | None = None) -> None:
        scheduler.wait(self.is_done, timeout, is_joining=True)

    def _set_done(self) -> None:
        self._is_done = True


def _start_joinable(
    function: Callable[[], object], handle: _Handle | None = None, daemon: bool = True
) -> _Handle:
    def run() -> None:
        try:  # noqa: SIM105
            function()
        except SystemExit:
            pass

    handle = handle or _Handle()
    handle.thread = scheduler.start(run, daemon=daemon)
    return handle


def _start_new(
    function: Callable[..., object], args: tuple[object, ...], kwargs: Any = None
) -> int:
    return _start_joinable(lambda: function(*args, **(kwargs or {}))).ident


def _join_all() -> None:
    scheduler.wait(lambda: all([thread.daemon for thread in scheduler.alive]), is_joining=True)


def _stack_size(size: int = 0, /) -> int:
    """Python frames are on the heap, so any size will do."""
    return 0


def join_threads() -> None:
    """What CPython does when the main script ends."""
    threading: Any = sys.modules["threading"]
    threading._shutdown()


def install() -> None:
    """Must come before `threading` is imported."""
    # No turn ends during an import, so its locks can stay the quick ones.
    bootstrap: Any = sys.modules["_frozen_importlib"]
    bootstrap._thread = SimpleNamespace(**vars(_thread))
    vars(_thread).update(
        LockType=Lock,
        allocate_lock=Lock,
        get_ident=lambda: scheduler.current.ident,
        get_native_id=lambda: scheduler.current.ident,
        stack_size=_stack_size,
        start_new_thread=_start_new,
        start_joinable_thread=_start_joinable,
        _count=lambda: len(scheduler.alive),
        _make_thread_handle=lambda ident: _Handle(scheduler.current),
        _shutdown=_join_all,
        _ThreadHandle=_Handle,
    )
    vars(time).update(sleep=scheduler.sleep)
