"""Arrays and tables that need neither numpy nor pandas, and their conversions to and from both.

The guest and the host's package share this file. `array.rs` and `table.rs` in
`crates/data/src/value/` are its twins, and check a guest's fields before they get here.
"""

from __future__ import annotations

import math
import re
import struct
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from importlib import import_module
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

ARRAY, TABLE = 9, 10

_NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
_FORMATS = dict(zip(_NAMES.split(), "?bhiqBHIQefd", strict=True), complex64="f", complex128="d")
_NANOSECONDS = {"D": 86400 * 10**9, "s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}
_NOT_A_TIME = -(2**63)
_PREVIEW_ITEMS = 6
_MOST_EMPTY_ROWS = 2**20


class Array:
    """An array of any shape. Make one from a list, or from lists of equal lengths."""

    dtype: str
    """numpy's name for the items' type, such as `int64`, `datetime64[ns]`, `str` or `object`."""
    shape: tuple[int, ...]
    _items: bytes | list[Any]

    def __init__(self, items: Iterable[Any]) -> None:
        flat = list(items)
        shape = [len(flat)]
        while flat and all(type(row) is list and len(row) == len(flat[0]) for row in flat):
            shape.append(len(flat[0]))
            flat = [item for row in flat for item in row]
        self.dtype, _, self._items = _packed(flat)
        self.shape = tuple(shape)

    @classmethod
    def _of(cls, dtype: str, shape: tuple[int, ...], items: bytes | list[Any]) -> Array:
        array = cls.__new__(cls)
        array.dtype, array.shape, array._items = dtype, shape, items
        return array

    def tolist(self) -> Any:
        """Lists of Python's own values, nested as the shape says. Times are cut to microseconds."""
        items = self._flat()
        for axis in reversed(range(1, len(self.shape))):
            step, rows = self.shape[axis], math.prod(self.shape[:axis])
            items = [items[row * step : (row + 1) * step] for row in range(rows)]
        return items if self.shape else items[0]

    def to_numpy(self) -> Any:
        numpy = import_module("numpy")
        if isinstance(self._items, bytes):
            return numpy.frombuffer(self._items, self.dtype).reshape(self.shape).copy()
        # Every item would be as wide as the longest, which a guest could make huge.
        lengths = [len(item) for item in self._items if isinstance(item, str)]
        is_even = max(lengths, default=0) * len(lengths) <= 64 * sum(lengths) + 2**20
        if self.dtype == "str" and len(lengths) == len(self._items) and is_even:
            return numpy.array(self._items, str).reshape(self.shape)
        return self._objects().reshape(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.to_numpy() if dtype is None else self.to_numpy().astype(dtype)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of an array without axes")
        return self.shape[0]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Array) and self._fields() == other._fields()

    def __repr__(self) -> str:
        shown = repr(self.tolist()) if _slots(self.shape) <= _PREVIEW_ITEMS else "..."
        return f"Array({shown}, dtype={self.dtype!r}, shape={self.shape})"

    def _fields(self) -> tuple[str, tuple[int, ...], bytes | list[Any]]:
        return self.dtype, self.shape, self._items

    def _objects(self) -> Any:
        return import_module("numpy").fromiter(self._items, object, len(self._items))

    def _flat(self) -> list[Any]:
        if isinstance(self._items, list):
            return list(self._items)
        code = _FORMATS.get(self.dtype, "q")
        count = len(self._items) // struct.calcsize(code)
        numbers = list(struct.unpack(f"<{count}{code}", self._items))
        if self.dtype.startswith("complex"):
            return list(map(complex, numbers[::2], numbers[1::2]))
        return numbers if self.dtype in _FORMATS else [_time(n, self.dtype) for n in numbers]


class _Column(NamedTuple):
    name: Any
    items: Array
    """For a categorical column, its categories."""
    missing: bytes | None = None
    zone: str | None = None
    codes: bytes | None = None
    is_ordered: bool = False

    def length(self) -> int:
        return len(self.items) if self.codes is None else len(self.codes) // 4

    def values(self) -> list[Any]:
        items = self.items._flat()
        if self.missing:
            items = [None if gap else item for item, gap in zip(items, self.missing, strict=True)]
        if self.zone:
            zone = _zone_named(self.zone)
            items = [_in_zone(item, zone) for item in items]
        if self.codes is None:
            return items
        items.append(None)
        return [items[code] for code in struct.unpack(f"<{self.length()}i", self.codes)]

    def to_pandas(self, pandas: Any) -> Any:
        if self.items.dtype == "str" and self.missing is not None:
            items = pandas.array(self.items._objects(), "string")
        elif self.items.dtype in ("str", "object"):
            is_text = self.items.dtype == "str" and int(pandas.__version__.split(".")[0]) >= 3
            items = pandas.Series(self.items._objects(), dtype="str" if is_text else object)
        else:
            items = self.items.to_numpy()
            if self.missing is not None:
                gaps = Array._of("bool", items.shape, self.missing).to_numpy()
                kinds = {"b": pandas.arrays.BooleanArray, "f": pandas.arrays.FloatingArray}
                items = kinds.get(items.dtype.kind, pandas.arrays.IntegerArray)(items, gaps)
            if self.zone:
                items = pandas.array(items).tz_localize("UTC").tz_convert(_zone_named(self.zone))
        if self.codes is None:
            return items
        codes = Array._of("int32", (self.length(),), self.codes).to_numpy()
        categories = pandas.Index(items, dtype=items.dtype)
        return pandas.Categorical.from_codes(codes, categories, self.is_ordered)


class Table:
    """A DataFrame, or a Series, which has one column. Make one from a dict of columns."""

    _columns: list[_Column]
    _index: list[_Column]
    _heading: list[Any]
    """One name for each level of the columns' names."""
    _is_series: bool

    def __init__(self, columns: Mapping[Any, Iterable[Any]]) -> None:
        self._columns = [_Column(key, Array._of(*_packed(list(columns[key])))) for key in columns]
        self._index, self._heading, self._is_series = [], [None], False
        if len({column.length() for column in self._columns}) > 1:
            raise ValueError("a table's columns must be equally long")

    @classmethod
    def _of(
        cls, columns: list[_Column], index: list[_Column], heading: list[Any], is_series: bool
    ) -> Table:
        table = cls.__new__(cls)
        table._columns, table._index = columns, index
        table._heading, table._is_series = heading, is_series
        return table

    @property
    def columns(self) -> list[Any]:
        """The columns' names."""
        return [column.name for column in self._columns]

    @property
    def index(self) -> list[Any]:
        """The rows' labels, or their numbers. With several levels, each is a tuple."""
        levels = [level.values() for level in self._index] or [list(range(len(self)))]
        return levels[0] if len(levels) == 1 else list(zip(*levels, strict=True))

    def rows(self) -> list[tuple[Any, ...]]:
        """What is missing is None, except that a column of plain floats keeps its NaN."""
        values = [column.values() for column in self._columns]
        return list(zip(*values, strict=True)) if values else [()] * len(self)

    def to_pandas(self) -> Any:
        """A DataFrame, or a Series if that is what it was."""
        pandas = import_module("pandas")
        data = {place: column.to_pandas(pandas) for place, column in enumerate(self._columns)}
        frame = pandas.DataFrame(data, index=pandas.RangeIndex(len(self)), copy=False)
        arrays = [level.to_pandas(pandas) for level in self._index]
        levels = [pandas.Index(one, dtype=one.dtype, tupleize_cols=False) for one in arrays]
        if len(levels) > 1:
            frame.index = pandas.MultiIndex.from_arrays(levels, names=[n for n, *_ in self._index])
        elif levels:
            frame.index = levels[0].rename(self._index[0].name)
        if self._is_series:
            return frame[0].rename(self.columns[0])
        if len(self._heading) > 1:
            frame.columns = pandas.MultiIndex.from_tuples(self.columns, names=self._heading)
        else:
            frame.columns = pandas.Index(self.columns, name=self._heading[0], tupleize_cols=False)
        return frame

    def __getitem__(self, name: Any) -> list[Any]:
        """The values of the first column of this name."""
        if name not in self.columns:
            raise KeyError(name)
        return self._columns[self.columns.index(name)].values()

    def __len__(self) -> int:
        return next((column.length() for column in (*self._columns, *self._index)), 0)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and self._fields() == other._fields()

    def __repr__(self) -> str:
        return f"Table(columns={self.columns!r}, rows={len(self)})"

    def _fields(self) -> tuple[Any, ...]:
        columns, index = (
            [(name, items._fields(), *rest) for name, items, *rest in part]
            for part in (self._columns, self._index)
        )
        return columns, index, self._heading, self._is_series


def rebuild(kind: int, fields: Sequence[Any]) -> Array | Table:
    if kind == ARRAY:
        return Array._of(*fields)
    columns, index = (
        [_Column(name, Array._of(*items), *rest) for name, items, *rest in part]
        for part in fields[:2]
    )
    return Table._of(columns, index, *fields[2:])


def flatten(value: Any) -> tuple[int | None, Any] | None:
    """A kind and its fields, or None and a plainer value, if this is numpy's, pandas's or ours."""
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if pandas:
        if value is pandas.NA or value is pandas.NaT:
            return None, None
        if isinstance(value, pandas.Timestamp):
            return None, value.to_pydatetime(warn=False)
        if isinstance(value, pandas.Timedelta):
            return None, value.to_pytimedelta()
        if isinstance(value, (pandas.DataFrame, pandas.Series)):
            value = _table_of(value, pandas)
        elif isinstance(value, (pandas.Index, pandas.api.extensions.ExtensionArray)):
            column = _column_of(None, value, pandas)
            is_plain = column[2:5] == (None, None, None)
            value = column.items if is_plain else Array._of(*_packed(column.values()))
    if numpy and isinstance(value, numpy.generic):
        return None, _scalar_of(value, numpy)
    if numpy and isinstance(value, numpy.ndarray):
        value = _array_of(value)
    if isinstance(value, (Array, Table)):
        return ARRAY if isinstance(value, Array) else TABLE, value._fields()
    return None


def _slots(shape: tuple[int, ...]) -> int:
    return math.prod(length or 1 for length in shape)


def _packed(items: list[Any]) -> tuple[str, tuple[int], bytes | list[Any]]:
    kinds, count = set(map(type, items)), len(items)
    for kind, dtype in ((bool, "bool"), (int, "int64"), (float, "float64")):
        if kinds == {kind}:
            with suppress(struct.error):
                return dtype, (count,), struct.pack(f"<{count}{_FORMATS[dtype]}", *items)
    return "str" if kinds - {type(None)} == {str} else "object", (count,), items


def _time(count: int, dtype: str) -> datetime | timedelta | int | None:
    if count == _NOT_A_TIME:
        return None
    try:
        span = timedelta(microseconds=count * _NANOSECONDS[dtype[:-1].partition("[")[2]] // 1000)
        return datetime(1970, 1, 1) + span if dtype.startswith("datetime") else span
    except OverflowError:
        return count


def _in_zone(moment: Any, zone: tzinfo) -> Any:
    if not isinstance(moment, datetime):
        return moment
    in_utc = moment.replace(tzinfo=timezone.utc)
    with suppress(OverflowError):
        return in_utc.astimezone(zone)
    return in_utc


def _zone_named(name: str) -> tzinfo:
    """Where this machine lacks the zone, UTC still gives the same instants."""
    with suppress(KeyError, OSError, ValueError):
        if re.fullmatch(r"[+-][\d:]+", name):
            return datetime.strptime(name, "%z").tzinfo or timezone.utc
        return timezone.utc if name == "UTC" else ZoneInfo(name)
    return timezone.utc


def _name_of(zone: Any) -> str:
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    offset = zone.utcoffset(None)
    return name or (str(timezone(offset)).removeprefix("UTC") if offset else "UTC")


def _scalar_of(value: Any, numpy: Any) -> Any:
    if value.dtype.kind in "mM":
        return _array_of(numpy.asarray(value)).tolist()
    # The longest floats have no Python type, and would give themselves.
    return {"f": float, "c": complex}.get(value.dtype.kind, type(value).item)(value)


def _array_of(array: Any) -> Array:
    numpy, kind = sys.modules["numpy"], array.dtype.kind
    if not array.size and _slots(array.shape) > _MOST_EMPTY_ROWS:
        raise ValueError(f"an array has no items, and over {_MOST_EMPTY_ROWS} rows")
    if kind in "mM":
        unit, multiple = numpy.datetime_data(array.dtype)
        is_calendar = unit == "W" or (kind == "M" and unit in "YM")
        nearest = "D" if is_calendar else "s" if unit in ("h", "m", "generic") else unit
        if nearest in _NANOSECONDS and (nearest, multiple) != (unit, 1):
            array = array.astype(f"{kind}8[{nearest}]")
    elif kind in "fc" and array.dtype.name not in _FORMATS:
        array = array.astype(float if kind == "f" else complex)
    name, has_gaps = array.dtype.name, hasattr(array, "mask") and array.dtype.names is None
    is_packed = name in _FORMATS or (kind in "mM" and name[:-1].partition("[")[2] in _NANOSECONDS)
    if is_packed and not (has_gaps and array.mask.any()):
        return Array._of(name, array.shape, numpy.asarray(array, name).tobytes())
    items = (array if has_gaps else numpy.asarray(array)).reshape(-1).tolist()
    return Array._of("str" if kind == "U" else "object", array.shape, items)


def _column_of(name: Any, values: Any, pandas: Any) -> _Column:
    """`values` is a Series, an Index, or the array of one."""
    dtype = values.dtype
    values = values if dtype.name == "object" else getattr(values, "array", values)
    if isinstance(dtype, pandas.CategoricalDtype):
        codes = values.codes.astype("<i4").tobytes()
        categories = _column_of(name, values.categories, pandas)
        return categories._replace(codes=codes, is_ordered=bool(dtype.ordered))
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return _Column(name, _array_of(values.tz_convert(None).to_numpy()), zone=_name_of(dtype.tz))
    if isinstance(dtype, (sys.modules["numpy"].dtype, pandas.SparseDtype)):
        return _Column(name, _array_of(values.to_numpy()))
    gaps = values.isna()
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        return _Column(
            name, _array_of(values.to_numpy(dtype.numpy_dtype, na_value=0)), gaps.tobytes()
        )
    items = values.to_numpy(object, na_value=None).tolist()
    if isinstance(dtype, (pandas.IntervalDtype, pandas.PeriodDtype)):
        items = [None if gap else str(item) for item, gap in zip(items, gaps, strict=True)]
    elif not isinstance(dtype, pandas.StringDtype):
        return _Column(name, Array._of(*_packed(items)))
    missing = gaps.tobytes() if str(dtype) == "string" else None
    return _Column(name, Array._of("str", (len(items),), items), missing)


def _label(label: Any, pandas: Any) -> Any:
    if isinstance(label, tuple):
        return tuple(_label(part, pandas) for part in label)
    return str(label) if isinstance(label, (pandas.Interval, pandas.Period)) else label


def _table_of(frame: Any, pandas: Any) -> Table:
    is_series, index = isinstance(frame, pandas.Series), frame.index
    named = [(frame.name, frame)] if is_series else frame.items()
    columns = [_column_of(_label(name, pandas), values, pandas) for name, values in named]
    is_numbered = isinstance(index, pandas.RangeIndex) and (index.start, index.step) == (0, 1)
    levels = [] if is_numbered and index.name is None and columns else list(enumerate(index.names))
    labels = [_column_of(name, index.get_level_values(level), pandas) for level, name in levels]
    return Table._of(columns, labels, [None] if is_series else list(frame.columns.names), is_series)
