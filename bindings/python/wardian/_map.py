"""Runs compiled code over rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from . import _native
from ._errors import SandboxError
from ._frames import Table


def rows_of(given: Any) -> Iterator[Any]:
    """Iterating over a frame would give its columns' names."""
    if isinstance(given, Table):
        return _named(given.columns, given.rows())
    if hasattr(given, "itertuples"):
        return _named(
            given.columns, zip(*(_cells(column) for _, column in given.items()), strict=True)
        )
    if hasattr(given, "iter_rows"):
        return _named(given.columns, given.iter_rows())
    if isinstance(given, (str, bytes, Mapping)):
        raise TypeError(f"rows must be dicts or a DataFrame, not one {type(given).__name__}")
    rows: Iterator[Any] = iter(given)
    return rows


def _cells(column: Any) -> Any:
    """pandas marks missing text with NaN, which counts as true."""
    if column.dtype.kind == "f" or not column.hasnans:
        return iter(column)
    return (None if is_gap else cell for cell, is_gap in zip(column, column.isna(), strict=True))


def _named(columns: Iterable[Any], rows: Iterable[tuple[Any, ...]]) -> Iterator[dict[str, Any]]:
    names = [str(name) for name in columns]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"there are two columns named {twice!r}")
    return (dict(zip(names, row, strict=True)) for row in rows)


def batches(
    mapper: _native.Mapper, rows: Iterator[Any], return_errors: bool
) -> Iterator[list[Any]]:
    """The results, as each instance gives them."""
    done, has_more, raised = 0, True, None
    while has_more:
        try:
            has_more = mapper.fill(rows)
        except Exception as error:
            # The rows before it still get their results.
            has_more, raised = False, error
        while mapper.has_rows():
            results, failed = mapper.run()
            if failed and not return_errors:
                yield results[: failed[0]]
                raise SandboxError(results[failed[0]], done + failed[0])
            for place in failed:
                results[place] = results[place].error
            done += len(results)
            yield results
    if raised:
        raise raised
