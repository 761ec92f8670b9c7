"""Waits for pipes in the scheduler, since only another thread or process can fill or drain one."""

import select
from select import poll as _real_poll
from select import select as _real_select
from types import MethodType
from typing import Any

from _wardian_native import end_turn_at_next_jump

from . import scheduler


def can_read(fd: int) -> bool:
    return bool(_real_select([fd], [], [], 0)[0])


def can_write(fd: int) -> bool:
    return bool(_real_select([], [fd], [], 0)[1])


def wait_to_read(fd: int) -> None:
    scheduler.wait(lambda: can_read(fd))


def wait_to_write(fd: int) -> bool:
    """False if the pipe has to grow, because its reader could not run during the wait."""
    if scheduler.current is not scheduler.main:
        end_turn_at_next_jump()
        return False
    try:
        return scheduler.wait(lambda: can_write(fd))
    except RuntimeError as error:
        if not str(error).startswith(scheduler.FOREVER):
            raise
        return False


def _select(
    real: Any, reading: Any, writing: Any, failing: Any, timeout: float | None = None, /
) -> Any:
    """Waits until a descriptor is ready. None ever has an exceptional condition."""
    if timeout is not None and timeout < 0:
        raise ValueError("timeout must be non-negative")
    wanted: tuple[Any, Any, Any] = (list(reading), list(writing), [])
    scheduler.wait(lambda: any(real(*wanted, 0)), timeout)
    return real(*wanted, 0)


class _Poll:
    def __init__(self) -> None:
        self._real = real = _real_poll()
        self.register, self.modify, self.unregister = real.register, real.modify, real.unregister

    def poll(self, timeout: float | None = None, /) -> list[tuple[int, int]]:
        seconds = None if timeout is None or timeout < 0 else timeout / 1000
        scheduler.wait(lambda: self._real.poll(0), seconds)
        return self._real.poll(0)


def install() -> None:
    """Must come before `selectors` is imported."""
    # Bound already, since `selectors` makes it a class's attribute.
    vars(select).update(select=MethodType(_select, _real_select), poll=_Poll)
