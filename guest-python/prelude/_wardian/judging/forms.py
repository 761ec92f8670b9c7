"""The types that cross between a test and a solution by value, and how each is made again.

The other side chooses every argument of `make` and `fill`. So each calls one fixed constructor.
"""

import sys
from array import array
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cache
from itertools import chain
from operator import attrgetter
from pathlib import PosixPath, PurePosixPath
from types import MemberDescriptorType, NoneType
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

from .. import frames
from . import prelude

SCALARS = frozenset({NoneType, bool, int, float, str})
IMMUTABLE_BASES: dict[str, type] = {
    kind.__name__: kind for kind in (int, float, complex, str, bytes, tuple, frozenset)
}


class Form(NamedTuple):
    tag: str
    parts: Callable[[Any], Iterable[Any]]
    """What `make` takes. They cannot lead back to the value."""
    make: Callable[..., Any]
    contents: Callable[[Any], Iterable[Any]] | None = None
    """What can change in place. It is put in when all the objects have been made."""
    fill: Callable[[Any, list[Any]], None] | None = None


def _nothing(value: Any) -> tuple[()]:
    return ()


def _from_fields(kind: Any, names: str, make: Callable[..., Any] | None = None) -> Form:
    getters = [attrgetter(name) for name in names.split()]
    return Form(kind.__name__, lambda value: [get(value) for get in getters], make or kind)


def _from_text(kind: Any) -> Form:
    return Form(kind.__name__, lambda value: [str(value)], kind)


def _pairs(mapping: Any) -> Iterable[Any]:
    return chain.from_iterable(mapping.items())


def _fill_sequence(sequence: Any, items: list[Any]) -> None:
    sequence.clear()
    sequence.extend(items)


def _fill_mapping(mapping: Any, items: list[Any]) -> None:
    mapping.clear()
    for key, value in zip(items[::2], items[1::2], strict=True):
        mapping[key] = value


def _fill_set(members: set[Any], items: list[Any]) -> None:
    # An equal set may be in another order, and the test may be looping over it.
    if members != set(items):
        members.clear()
        members.update(items)


def _fill_bytes(buffer: bytearray, items: list[Any]) -> None:
    buffer[:] = items[0].encode("latin-1")


def _mapping(kind: type) -> Form:
    return Form(kind.__name__, _nothing, lambda: kind(), _pairs, _fill_mapping)


def _with_fold(kind: Any) -> Callable[..., Any]:
    return lambda fold, *fields: kind(*fields, fold=fold)


_CLOCK = "hour minute second microsecond tzinfo"
_BY_TYPE: dict[type, Form] = {
    list: Form("list", _nothing, list, iter, _fill_sequence),
    set: Form("set", _nothing, set, iter, _fill_set),
    deque: Form(
        "deque", lambda it: [it.maxlen], lambda most: deque(maxlen=most), iter, _fill_sequence
    ),
    array: Form("array", lambda it: [it.typecode], lambda code: array(code), iter, _fill_sequence),
    bytearray: Form(
        "bytearray", _nothing, lambda: bytearray(), lambda it: [it.decode("latin-1")], _fill_bytes
    ),
    dict: _mapping(dict),
    OrderedDict: _mapping(OrderedDict),
    Counter: _mapping(Counter),
    defaultdict: Form(
        "defaultdict",
        lambda it: [it.default_factory],
        lambda factory: defaultdict(factory),
        _pairs,
        _fill_mapping,
    ),
    tuple: Form("tuple", iter, lambda *items: items),
    frozenset: Form("frozenset", iter, lambda *items: frozenset(items)),
    bytes: Form("bytes", lambda it: [it.decode("latin-1")], lambda text: text.encode("latin-1")),
    type({}.keys()): Form("keys", iter, lambda *keys: dict.fromkeys(keys).keys()),
    type({}.items()): Form("items", iter, lambda *pairs: dict(pairs).items()),
    type(...): Form("ellipsis", _nothing, lambda: ...),
    type(NotImplemented): Form("not implemented", _nothing, lambda: NotImplemented),
    complex: _from_fields(complex, "real imag"),
    range: _from_fields(range, "start stop step"),
    slice: _from_fields(slice, "start stop step"),
    Fraction: _from_fields(Fraction, "numerator denominator"),
    date: _from_fields(date, "year month day"),
    time: _from_fields(time, f"fold {_CLOCK}", _with_fold(time)),
    datetime: _from_fields(datetime, f"fold year month day {_CLOCK}", _with_fold(datetime)),
    timedelta: _from_fields(timedelta, "days seconds microseconds"),
    timezone: Form("timezone", lambda it: it.__getinitargs__(), timezone),
    ZoneInfo: _from_fields(ZoneInfo, "key"),
    **{kind: _from_text(kind) for kind in (Decimal, PosixPath, PurePosixPath, UUID)},
}
# Calling one of these classes gives nothing that a solution could not have given itself.
PLAIN_TYPES = {kind.__name__: kind for kind in (*SCALARS, *_BY_TYPE, object)}


def fields_of(instance: object) -> Iterable[Any]:
    state: Any = object.__getstate__(instance)
    parts = state if type(state) is tuple else [state]
    return chain.from_iterable(map(_pairs, filter(None, parts)))


def set_fields(instance: object, items: list[Any]) -> None:
    kind: Any = type(instance)
    if hasattr(instance, "__dict__"):
        vars(instance).clear()
    for name, value in zip(items[::2], items[1::2], strict=True):
        if is_field(kind, name):
            object.__setattr__(instance, name, value)


@cache
def is_field(kind: type, name: str) -> bool:
    """A solution must not put its own function in the place of a method that the test calls."""
    found = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)
    is_special = name.startswith("__") and name.endswith("__")
    return not is_special and (type(found) is MemberDescriptorType or not hasattr(found, "__get__"))


def _of_prelude(name: str) -> Any:
    if kind := prelude.class_named(name):
        return kind
    raise LookupError(f"the prelude has no class {name!r}")


def immutable_base(kind: type) -> Any:
    return next((base for base in IMMUTABLE_BASES.values() if issubclass(kind, base)), None)


def base_value(value: Any) -> Any:
    """What an instance of a subclass of `int`, `tuple` and their like holds."""
    base = immutable_base(type(value))
    return frozenset(value) if base is frozenset else base(*base.__getnewargs__(value))


def _make_derived(name: str, value: Any) -> Any:
    return immutable_base(_of_prelude(name)).__new__(_of_prelude(name), value)


def _name_of_class(value: object) -> list[Any]:
    return [type(value).__name__]


INSTANCE = Form(
    "instance",
    _name_of_class,
    lambda name: object.__new__(_of_prelude(name)),
    fields_of,
    set_fields,
)
_DERIVED = Form("derived", lambda it: [*_name_of_class(it), base_value(it)], _make_derived)


def _make_member(name: str, value: Any) -> Any:
    if not issubclass(_of_prelude(name), Enum):
        raise TypeError(f"{name} is no enumeration")
    return _of_prelude(name)(value)


_MEMBER = Form("member", lambda it: [*_name_of_class(it), it.value], _make_member)


def _make_of_numpy(dtype: str, value: Any) -> Any:
    return __import__("numpy").array(value, dtype)[()]


def _make_frame(kind: int, fields: Any) -> Any:
    made: Any = frames.rebuild(kind, fields)
    return made.to_numpy() if kind == frames.ARRAY else made.to_pandas()


def _fill_array(target: Any, items: list[Any]) -> None:
    new = _make_frame(*items)
    if target.flags.writeable:
        target[...] = new


def _fill_frame(target: Any, items: list[Any]) -> None:
    target.__init__(_make_frame(*items))


def _make_empty_frame(is_series: bool) -> Any:
    pandas = __import__("pandas")
    return pandas.Series() if is_series else pandas.DataFrame()


def _flatten(value: Any) -> Any:
    return frames.flatten(value)


_OF_NUMPY = Form("of numpy", lambda it: [it.dtype.str, it.item()], _make_of_numpy)
_ARRAY = Form(
    "ndarray",
    lambda it: [it.shape, it.dtype.str],
    lambda shape, dtype: __import__("numpy").zeros(shape, dtype),
    _flatten,
    _fill_array,
)
_FRAME = Form("frame", lambda it: [it.ndim == 1], _make_empty_frame, _flatten, _fill_frame)

BY_TAG = {
    form.tag: form
    for form in (*_BY_TYPE.values(), INSTANCE, _DERIVED, _MEMBER, _OF_NUMPY, _ARRAY, _FRAME)
}


@cache
def form_of(kind: type) -> Form | None:
    """None for what crosses as a handle."""
    if kind in _BY_TYPE:
        return _BY_TYPE[kind]
    if prelude.has_class(kind):
        return _form_for_prelude(kind)
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if numpy and kind is numpy.ndarray:
        return _ARRAY
    if numpy and issubclass(kind, numpy.generic):
        return _OF_NUMPY
    return _FRAME if pandas and kind in (pandas.DataFrame, pandas.Series) else None


def _form_for_prelude(kind: type) -> Form | None:
    if issubclass(kind, Enum):
        return _MEMBER
    if immutable_base(kind):
        return _DERIVED
    has_only_fields = not issubclass(kind, (list, dict, set, deque, bytearray, BaseException))
    return INSTANCE if has_only_fields else None
