"""Lets a search run over more than 2**31 positions, as in `bisect_left(range(10**15), ...)`."""

from collections.abc import Callable
from typing import Any

from _wardian_native import with_wide_form


def _search(is_before: Callable[[Any, Any], Any]) -> Callable[..., int]:
    def search(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
        if lo < 0:
            raise ValueError("lo must be non-negative")
        end = len(a) if hi is None else hi
        while lo < end:
            middle = (lo + end) // 2
            if is_before(a[middle] if key is None else key(a[middle]), x):
                lo = middle + 1
            else:
                end = middle
        return lo

    return search


def adapt(bisect: Any) -> None:
    if bisect.bisect_left.__module__ != "_bisect":
        return
    bisect.bisect_left = with_wide_form(bisect.bisect_left, _search(lambda item, x: item < x))
    right = with_wide_form(bisect.bisect_right, _search(lambda item, x: not x < item))
    bisect.bisect = bisect.bisect_right = right
