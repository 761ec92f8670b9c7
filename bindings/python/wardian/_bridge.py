"""What the native module leaves to Python: the rarer values, and the outcome's classes."""

import logging
import operator
from contextlib import suppress
from contextvars import copy_context
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from ._errors import ConfigError, Error, FileError, MissingFileError, SandboxError, SessionError
from ._frames import flatten, rebuild
from ._functions import Awaiting, current_nesting
from ._outcome import Artifact, CaseReport, Failure, Opaque, Outcome, Pending, Usage
from ._plain import plainer

__all__ = [
    "Awaiting",
    "ConfigError",
    "Decimal",
    "Error",
    "FileError",
    "MissingFileError",
    "Opaque",
    "Pending",
    "SandboxError",
    "SessionError",
    "copy_context",
    "current_nesting",
    "date",
    "rebuild",
    "timedelta",
]

_FailureFields = tuple[str, str, str, int | None, int | None]

# Reading more takes seconds.
_MOST_DIGITS = 1_000_000
# Python lets its limit on int() be set this low, and no lower.
_DIGITS_AT_ONCE = 640


def warn(warning: str) -> None:
    logging.getLogger("wardian").warning("%s", warning)


def in_utc(moment: object) -> object:
    """A `datetime` with no zone is in the local one."""
    if isinstance(moment, datetime):
        return datetime.fromtimestamp(moment.timestamp(), timezone.utc)
    return moment


def make_outcome(
    first: tuple[Any, str, Any, str | None, str, str],
    second: tuple[bool, int | None, list[str], bool, str],
    error: _FailureFields | None,
    files: list[tuple[str, bytes]],
    usage: tuple[int, int, int],
    pending: list[Pending],
) -> Outcome:
    artifacts = [Artifact(path, len(content), content) for path, content in files]
    failure = Failure(*error) if error else None
    return Outcome(*first, *second, failure, artifacts, Usage(*usage), pending)


def make_unusable(why: Exception) -> Outcome:
    """For a row whose result Python cannot hold."""
    error = type(why).__name__, f"the result cannot be built here: {why}", "", None, None
    first, second = (
        (None, "exception", None, None, "", ""),
        (False, None, list[str](), False, "wasm"),
    )
    return make_outcome(first, second, error, [], (0, 0, 0), [])


def make_case_report(
    fields: tuple[str, str, int | None, int, int, str | None],
    error: _FailureFields | None,
    stdout: str,
    stderr: str,
) -> CaseReport:
    return CaseReport(*fields, Failure(*error) if error else None, stdout, stderr)


def row_as_dict(row: Any) -> dict[Any, Any]:
    """A named tuple, or a mapping, dataclass or model of any kind."""
    with suppress(TypeError):
        plain = row._asdict() if hasattr(row, "_asdict") else plainer(row)
        if isinstance(plain, dict):
            return plain
    raise TypeError(f"a row must be a dict of variables, not {type(row).__name__}")


def make_int(digits: str) -> int:
    if digits.startswith("-"):
        return -make_int(digits[1:])
    if len(digits) <= _DIGITS_AT_ONCE:
        return int(digits)
    if len(digits) > _MOST_DIGITS:
        raise ValueError(f"it has an integer of over {_MOST_DIGITS} digits")
    half = len(digits) // 2
    return make_int(digits[:-half]) * int(10**half) + make_int(digits[-half:])


def make_moment(
    day: tuple[int, int, int] | None,
    clock: tuple[int, int, int, int],
    fold: bool,
    offset: int | None,
    zone: str | None,
) -> time | datetime:
    place: tzinfo | None = None if offset is None else timezone(timedelta(seconds=offset))
    if zone:
        # Where this machine lacks the zone, the offset still gives the same instant.
        with suppress(KeyError, OSError, ValueError):
            place = ZoneInfo(zone)
    moment = time(*clock, tzinfo=place, fold=int(fold))
    return datetime.combine(date(*day), moment) if day else moment


def describe(value: Any) -> tuple[str, object]:
    """The kind and the fields of a value that the native module does not know."""
    if isinstance(value, int):
        # Unlike str(), this has no limit on digits.
        return "int", str(Decimal(value))
    # numpy's integers, and an array of one with no axes.
    with suppress(TypeError):
        return "plain", operator.index(value)
    if flat := flatten(value):
        return ("plain", flat[1]) if flat[0] is None else ("record", flat)
    if isinstance(value, Decimal):
        return "decimal", str(value)
    if isinstance(value, datetime):
        return "datetime", ((value.year, value.month, value.day), _clock(value))
    if isinstance(value, date):
        return "date", (value.year, value.month, value.day)
    if isinstance(value, time):
        return "time", _clock(value)
    if isinstance(value, timedelta):
        return "timedelta", (value.days, value.seconds, value.microseconds)
    if isinstance(value, Opaque):
        return "opaque", (value.type_name, value.repr)
    return "stands for", plainer(value)


def _clock(value: time | datetime) -> tuple[object, ...]:
    offset = value.utcoffset()
    if offset and offset.microseconds:
        raise ValueError("a time zone's offset must be whole seconds")
    seconds = None if offset is None else offset // timedelta(seconds=1)
    zone = value.tzinfo.key if isinstance(value.tzinfo, ZoneInfo) else None
    return (
        value.hour,
        value.minute,
        value.second,
        value.microsecond,
        bool(value.fold),
        seconds,
        zone,
    )
