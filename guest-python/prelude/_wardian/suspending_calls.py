"""Host functions that may suspend the call. `shim/restart.c` says why they are asked like this."""

from collections.abc import Callable
from typing import Any

import _wardian_native


def suspending_function(index: int, name: str, description: str) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        return call_and_wait(index, args, kwargs)

    function.__name__ = function.__qualname__ = name
    function.__doc__, function.__module__ = description or "A function of the host.", "__main__"
    return function


def call_and_wait(index: int, args: object, kwargs: object) -> Any:
    _, error, value = _ask(index, args, kwargs)
    if error is None:
        return value
    try:
        raise error
    finally:
        del error


def _ask(index: int, args: object, kwargs: object) -> tuple[Any, ...]:
    return _wardian_native.call_and_wait()


def next_answer(seconds: float, may_suspend: bool) -> tuple[Any, ...] | None:
    """A ticket, an error and a value; nothing if no call is open; None if the time ran out."""
    return _wardian_native.next_answer()
