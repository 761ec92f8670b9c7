"""`time.tzset`. libc asks `Zone.find_offset` through `shim/times.c`."""

import io
import os
import re
import struct
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from _wardian_native import set_time_zone

_EPOCH = datetime(1970, 1, 1)
_YEAR = 31_557_600
# The calendar, weekdays included, repeats after this many seconds.
_CYCLE = 146_097 * 86_400
# What glibc takes if TZ names a summer time without saying when it is.
_USUAL_RULE = ",M3.2.0,M11.1.0"
# C keeps pointers to them.
_names: set[str] = set()


class Zone:
    def __init__(self, rules: tzinfo) -> None:
        self._rules = rules

    def find_offset(self, seconds: int, is_local: int) -> tuple[bool, int, int, str]:
        """Whether it is summer time, the offset, that of the other season, and the name."""
        # `datetime` has the years from 1 to 9999, and nothing changes near either end.
        if not -4 * _CYCLE <= seconds < 20 * _CYCLE:
            seconds = seconds % _CYCLE + (19 if seconds > 0 else -4) * _CYCLE
        moment = (_EPOCH + timedelta(seconds=seconds)).replace(tzinfo=self._rules)
        if not is_local:
            moment = self._rules.fromutc(moment)
        offset, saved = _seconds(moment.utcoffset()), _seconds(moment.dst())
        name = sys.intern(moment.tzname() or "")
        _names.add(name)
        return bool(saved), offset, offset - (saved or -3600), name


def _seconds(duration: timedelta | None) -> int:
    return int(duration.total_seconds()) if duration else 0


def tzset() -> None:
    """Makes the local time zone the one that the environment variable TZ names."""
    setting = os.environ.get("TZ", "").removeprefix(":")
    zone = Zone(_read(setting))
    set_time_zone(zone.find_offset if setting else None)
    # As CPython does it: January and July of this year.
    january = int(time.time()) // _YEAR * _YEAR
    seasons = [zone.find_offset(moment, False) for moment in (january, january + _YEAR // 2)]
    (_, winter, _, winter_name), (_, summer, _, summer_name) = sorted(seasons, key=lambda s: s[1])
    vars(time).update(
        timezone=-winter,
        altzone=-summer,
        daylight=int(winter != summer),
        tzname=(winter_name, summer_name),
    )


def _read(setting: str) -> tzinfo:
    if not setting:
        return UTC
    with suppress(KeyError, OSError, ValueError):
        if not setting.startswith("/"):
            return ZoneInfo(setting)
        with open(setting, "rb") as file:
            return ZoneInfo.from_file(file)
    for rule in (setting, setting + _USUAL_RULE):
        with suppress(ValueError):
            return ZoneInfo.from_file(_file_with_only(rule))
    # glibc takes anything else for a name of UTC.
    name = re.match("[A-Za-z]{3,}", setting)
    return timezone(timedelta(), name[0] if name else "")


def _file_with_only(rule: str) -> io.BytesIO:
    """A zone file (RFC 8536) with no transitions, so that its POSIX rule always holds."""
    part = struct.pack(">4sc15x6l", b"TZif", b"2", 0, 0, 0, 0, 1, 1) + bytes(7)
    return io.BytesIO(part * 2 + f"\n{rule}\n".encode())
