"""Keeps a barrier's state in a shared array, and not in shared memory."""

from typing import Any


def _start_barrier(
    barrier: Any, parties: int, action: Any = None, timeout: float | None = None, *, ctx: Any
) -> None:
    state_and_count = ctx.RawArray("i", 2)
    _restore_barrier(barrier, (parties, action, timeout, ctx.Condition(), state_and_count))


def _restore_barrier(barrier: Any, state: tuple[Any, ...]) -> None:
    barrier._parties, barrier._action, barrier._timeout, barrier._cond, barrier._wrapper = state
    barrier._array = barrier._wrapper


def adapt(synchronize: Any) -> None:
    synchronize.Barrier.__init__ = _start_barrier
    synchronize.Barrier.__setstate__ = _restore_barrier
