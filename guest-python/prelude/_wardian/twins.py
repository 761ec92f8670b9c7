"""Python forms of the C functions in which a thread is likely to spend long. See `shim/twins.c`.

Each gets the original first, and calls it through `call`, which does not lead back here.
"""

import _sqlite3
import functools
import os
from collections.abc import Callable, Iterator
from math import isfinite
from operator import call
from typing import Any

from _wardian_native import add_twin, defer_code

from . import scheduler
from .databases import retry_while_busy
from .pipes import can_write, wait_to_read

Builtin = Callable[..., Any]

_C_INTEGERS = range(-(2**63), 2**63)
_NOTHING: Any = object()


def run_code(builtin: Builtin, /, *args: Any, **kwargs: Any) -> Any:
    function, value = defer_code(builtin, args, kwargs)
    if function:
        value = call(function) if scheduler.is_importing() else function()
    return None if builtin.__name__ == "exec" else value


def _call_partial(partial: Any, /, *args: Any, **kwargs: Any) -> Any:
    return partial.func(*partial.args, *args, **{**partial.keywords, **kwargs})


def _read(builtin: Builtin, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) == 2 and args[1] and os.get_blocking(args[0]):
        wait_to_read(args[0])
    return call(builtin, *args, **kwargs)


def _write(builtin: Builtin, /, *args: Any, **kwargs: Any) -> Any:
    """So that a thread which feeds a child process goes at the child's pace."""
    if len(args) == 2 and scheduler.has_relatives and os.get_blocking(args[0]):
        scheduler.wait(lambda: can_write(args[0]))
    return call(builtin, *args, **kwargs)


def _iter(builtin: Builtin, /, *args: Any, **kwargs: Any) -> Any:
    iterator = call(builtin, *args, **kwargs)
    return _until(*args) if len(args) == 2 else iterator


def _until(function: Callable[[], object], sentinel: object) -> Iterator[object]:
    while True:
        try:
            item = function()
        except StopIteration:
            return
        if item is sentinel or sentinel == item:
            return
        yield item


def _collect(builtin: Builtin, items: Iterator[Any], /, *args: Any, **kwargs: Any) -> Any:
    return call(builtin, [item for item in items], *args, **kwargs)


def _set(builtin: Builtin, items: Iterator[Any], /, *args: Any, **kwargs: Any) -> Any:
    call(builtin, (), *args, **kwargs)
    return {item for item in items}


def _any_or_all(builtin: Builtin, items: Iterator[Any], /, *args: Any, **kwargs: Any) -> Any:
    if_empty = call(builtin, (), *args, **kwargs)
    for item in items:
        if bool(item) != if_empty:
            return not if_empty
    return if_empty


def _min_or_max(builtin: Builtin, items: Iterator[Any], /, *args: Any, **kwargs: Any) -> Any:
    if args or kwargs.keys() - {"key", "default"}:
        return call(builtin, items, *args, **kwargs)
    key, is_max = kwargs.get("key"), builtin.__name__ == "max"
    for best in items:  # noqa: B007
        break
    else:
        return call(builtin, (), **kwargs)
    if key is None:
        for item in items:
            if item > best if is_max else item < best:
                best = item
        return best
    best_rank = key(best)
    for item in items:
        rank = key(item)
        if rank > best_rank if is_max else rank < best_rank:
            best, best_rank = item, rank
    return best


def _sum(builtin: Builtin, items: Iterator[Any], /, *args: Any, **kwargs: Any) -> Any:
    """In the original's three stages, since only the second makes up for rounding errors."""
    total = call(builtin, (), *args, **kwargs)
    if type(total) is int and total in _C_INTEGERS:
        for item in items:
            total = total + item
            if type(item) not in (int, bool) or item not in _C_INTEGERS or total not in _C_INTEGERS:
                break
        else:
            return total
    if type(total) is float:
        lost, other = 0.0, _NOTHING
        for item in items:
            if type(item) is float:
                larger, smaller = (total, item) if abs(total) >= abs(item) else (item, total)
                total += item
                lost += larger - total + smaller
            elif isinstance(item, int) and int.__index__(item) in _C_INTEGERS:
                total += int.__index__(item)
            else:
                other = item
                break
        total = total + lost if lost and isfinite(lost) else total
        if other is _NOTHING:
            return total
        total = total + other
    for item in items:
        total = total + item
    return total


def install() -> None:
    connection, cursor = _sqlite3.Connection, _sqlite3.Cursor
    always: dict[Builtin, tuple[object, ...]] = {
        run_code: (exec, eval),
        _call_partial: (functools.partial(print),),
        _iter: (iter,),
        _read: (os.read,),
        _write: (os.write,),
        retry_while_busy: (connection.execute, connection.commit, cursor.execute),
    }
    for_iterators: dict[Builtin, tuple[object, ...]] = {
        _collect: (list, tuple, sorted, str.join, bytes.join),
        _set: (set,),
        _any_or_all: (any, all),
        _min_or_max: (min, max),
        _sum: (sum,),
    }
    for twin, originals in (always | for_iterators).items():
        for original in originals:
            add_twin(original, twin, twin in for_iterators)
