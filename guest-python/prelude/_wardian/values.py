"""The wire format's rarer types, as records. `crates/data/src/value/record.rs` is the twin."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Any

BIG_INT, COMPLEX, BYTE_ARRAY, DECIMAL, DATE, TIME, DATE_TIME, TIME_DELTA, OPAQUE = range(9)

# The module `frames`, which the microVM's Python does not have.
frames: Any = None
# Whether the result is compared with one that is expected.
is_judged = False
_AS_PLAIN: dict[type, Callable[[Any], object]] = {
    int: int.__int__,
    float: float.__float__,
    complex: complex.__complex__,
    str: str.__str__,
    bytes: bytes.__bytes__,
}


@contextmanager
def any_number_of_digits() -> Iterator[None]:
    """The digit limit guards against slow conversions, which fuel already does."""
    limit = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)
    try:
        yield
    finally:
        sys.set_int_max_str_digits(limit)


def valid_text(text: str) -> str:
    """Escapes lone surrogates, which UTF-8 cannot hold."""
    return str.encode(text, "utf-8", "backslashreplace").decode()


def safe_repr(value: object) -> str:
    try:
        with any_number_of_digits():
            return valid_text(repr(value))
    except Exception as error:
        return f"<{type(value).__name__} object, whose repr raised {type(error).__name__}>"


class Opaque:
    """Stands for an object that could not cross the boundary."""

    def __init__(self, type_name: str, text: str) -> None:
        self.type_name = type_name
        self.text = text

    def __repr__(self) -> str:
        return self.text


def flatten(value: Any) -> tuple[int | None, object]:
    kind = type(value)
    if kind is int:
        return BIG_INT, (safe_repr(value),)
    if kind is complex:
        return COMPLEX, (value.real, value.imag)
    if kind is bytearray:
        return BYTE_ARRAY, (bytes(value),)
    if kind is Decimal:
        return DECIMAL, (str(value),)
    if kind is date:
        return DATE, (value.year, value.month, value.day)
    if kind is timedelta:
        return TIME_DELTA, (value.days, value.seconds, value.microseconds)
    if kind in (time, datetime) and (clock := _clock_fields(value)):
        if kind is time:
            return TIME, clock
        return DATE_TIME, (value.year, value.month, value.day, *clock)
    if frames and (flat := frames.flatten(value)):
        return flat[0], flat[1]
    # A Counter or a named tuple is of more use as its contents than as text.
    for plain in (dict, list, tuple, set, frozenset):
        if issubclass(kind, plain):
            return None, plain(value)
    if is_judged and (equal := _equal_plain_value(value)) is not value:
        return None, equal
    name = value.type_name if kind is Opaque else kind.__name__
    return OPAQUE, (valid_text(name), safe_repr(value))


def _equal_plain_value(value: Any) -> object:
    """For a member of an `IntEnum`, a whole `Fraction` and their like. Otherwise the value."""
    for plain, convert in _AS_PLAIN.items():
        if issubclass(type(value), plain):
            return convert(value)
    if type(value) is getattr(sys.modules.get("fractions"), "Fraction", None):
        if value.denominator == 1:
            return value.numerator
        if abs(value) < 2**53 and float(value) == value:
            return float(value)
    return value


def _clock_fields(value: time | datetime) -> tuple[object, ...] | None:
    offset = value.utcoffset()
    if offset is not None and offset.microseconds:
        return None
    seconds = None if offset is None else offset // timedelta(seconds=1)
    is_named = type(value.tzinfo).__name__ == "ZoneInfo"
    zone = getattr(value.tzinfo, "key", None) if is_named else None
    clock = (value.hour, value.minute, value.second, value.microsecond)
    return *clock, bool(value.fold), seconds, zone


def rebuild(kind: int, fields: tuple[Any, ...]) -> object:
    if kind == BIG_INT:
        with any_number_of_digits():
            return int(*fields)
    if kind in (TIME, DATE_TIME):
        *numbers, fold, offset, zone = fields
        make: Any = time if kind == TIME else datetime
        return make(*numbers, tzinfo=_time_zone(offset, zone), fold=int(fold))
    if kind > OPAQUE:
        if not frames:
            raise TypeError("arrays and tables cannot enter the microVM; give it a file")
        made = frames.rebuild(kind, fields)
        if "_wardian_data" not in sys.modules:
            return made
        return made.to_numpy() if kind == frames.ARRAY else made.to_pandas()
    # A text with a lone surrogate crosses as its repr.
    if kind == OPAQUE and fields[0] == "str" and fields[1][:1] in ("'", '"'):
        from ast import literal_eval

        return literal_eval(fields[1])
    makers: dict[int, Any] = {
        COMPLEX: complex,
        BYTE_ARRAY: bytearray,
        DECIMAL: Decimal,
        DATE: date,
        TIME_DELTA: timedelta,
        OPAQUE: Opaque,
    }
    return makers[kind](*fields)


def _time_zone(offset: int | None, zone: str | None) -> tzinfo | None:
    if zone is not None:
        from zoneinfo import ZoneInfo

        return ZoneInfo(zone)
    return None if offset is None else timezone(timedelta(seconds=offset))
