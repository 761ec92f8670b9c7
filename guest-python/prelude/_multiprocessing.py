"""The semaphores of `multiprocessing`. Each is a descriptor, whose count the host keeps."""

import _thread
import os
import sys
from time import monotonic
from typing import Any, NoReturn

from _wardian import scheduler
from _wardian_native import change_count

flags: dict[str, int] = {}
_RECURSIVE_MUTEX = 0


class SemLock:
    SEM_VALUE_MAX = 2**31 - 1
    # A spawned child inherits the descriptor, so none needs a name.
    name = None

    def __init__(self, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> None:
        if not 0 <= value <= self.SEM_VALUE_MAX:
            raise ValueError("semaphore initial value must be in 0..SEM_VALUE_MAX")
        self._take_over(os.open(os.devnull, os.O_RDONLY), kind, maxvalue)
        change_count(self._fd, value, self.SEM_VALUE_MAX)

    def _take_over(self, fd: int, kind: int, maxvalue: int) -> None:
        self._fd, self.kind, self.maxvalue = fd, kind, maxvalue
        self._held = self._owner = 0

    @classmethod
    def _rebuild(cls, handle: int, kind: int, maxvalue: int, name: None) -> "SemLock":
        rebuilt = cls.__new__(cls)
        rebuilt._take_over(os.dup(handle), kind, maxvalue)
        return rebuilt

    @property
    def handle(self) -> int:
        context = sys.modules.get("multiprocessing.context")
        spawning = context and context.get_spawning_popen()
        return int(spawning.duplicate_for_child(self._fd)) if spawning else self._fd

    def acquire(self, block: bool = True, timeout: float | None = None) -> bool:
        if self.kind == _RECURSIVE_MUTEX and self._is_mine():
            self._held += 1
            return True
        deadline = None if timeout is None else monotonic() + timeout
        while change_count(self._fd, -1, self.SEM_VALUE_MAX) is None:
            left = None if deadline is None else max(deadline - monotonic(), 0)
            if not (block and scheduler.wait(self._get_value, left)):
                return False
        self._held += 1
        self._owner = _thread.get_ident()
        return True

    def release(self) -> None:
        if self.kind == _RECURSIVE_MUTEX:
            if not self._is_mine():
                raise AssertionError("attempt to release recursive lock not owned by thread")
            if self._held > 1:
                self._held -= 1
                return
        if change_count(self._fd, 1, self.maxvalue) is None:
            raise ValueError("semaphore or lock released too many times")
        self._held -= 1

    def __enter__(self) -> bool:
        return self.acquire()

    def __exit__(self, *exception: object) -> None:
        self.release()

    def _count(self) -> int:
        return self._held

    def _is_mine(self) -> bool:
        return self._held > 0 and self._owner == _thread.get_ident()

    def _get_value(self) -> int:
        return change_count(self._fd, 0, self.SEM_VALUE_MAX) or 0

    def _is_zero(self) -> bool:
        return not self._get_value()

    def _after_fork(self) -> None:
        self._held = 0

    def __reduce__(self) -> NoReturn:
        """The number of its descriptor would mean another file in another process."""
        raise TypeError("cannot pickle '_multiprocessing.SemLock' object")

    def __del__(self, close: Any = os.close) -> None:
        if "_fd" in vars(self):
            close(self._fd)


def sem_unlink(name: str) -> None:
    """No semaphore has a name."""
