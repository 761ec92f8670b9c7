"""The stage that writes time zones for Arrow, which reads their lists of changes and no rules.

The guest's own lists end where their rules take over, as New York's does in 2007. RFC 9636 has
the format.
"""

from __future__ import annotations

import io
import struct
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from recipe import cache, pins
from recipe.unpack import unpacked

FOLDER = "share/zoneinfo-listed"

# No later time fits in 64 bits of nanoseconds.
_END = int(datetime(2263, 1, 1, tzinfo=UTC).timestamp())
# No rule changes the clocks twice within this many seconds.
_STEP = 14 * 86400
_HEADER = struct.Struct(">20x6L")

# The offset in seconds, whether it is summer time, and the abbreviation.
_Kind = tuple[int, bool, str]


def build() -> Path:
    def write_all(out: Path) -> None:
        zones = tzdata / "tzdata/zoneinfo"
        listed: dict[bytes, bytes] = {}
        for file in zones.rglob("*"):
            if file.is_file() and (content := file.read_bytes()).startswith(b"TZif"):
                if content not in listed:
                    listed[content] = _with_all_changes(content)
                target = out / FOLDER / file.relative_to(zones)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(listed[content])

    tzdata = unpacked(pins.TZDATA)
    return cache.stage("time-zones", write_all, tzdata)


def _with_all_changes(content: bytes) -> bytes:
    zone, times = ZoneInfo.from_file(io.BytesIO(content)), _listed_times(content)
    if times and b"," in content.splitlines()[-1]:
        for start in range(times[-1], _END, _STEP):
            if _kind_at(zone, start) != _kind_at(zone, start + _STEP):
                times.append(_change_between(zone, start, start + _STEP))
    first = _kind_at(zone, times[0] - 1 if times else 0)
    return _encode(first, {time: _kind_at(zone, time) for time in times})


def _listed_times(content: bytes) -> list[int]:
    start = content.index(b"TZif", 4)
    count = _HEADER.unpack_from(content, start)[3]
    return list(struct.unpack_from(f">{count}q", content, start + _HEADER.size))


def _kind_at(zone: ZoneInfo, time: int) -> _Kind:
    local = datetime.fromtimestamp(time, zone)
    offset = local.replace(tzinfo=UTC) - local
    return int(offset.total_seconds()), bool(local.dst()), str(local.tzname())


def _change_between(zone: ZoneInfo, earlier: int, later: int) -> int:
    before = _kind_at(zone, earlier)
    while later - earlier > 1:
        middle = (earlier + later) // 2
        earlier, later = (middle, later) if _kind_at(zone, middle) == before else (earlier, middle)
    return later


def _encode(first: _Kind, changes: dict[int, _Kind]) -> bytes:
    kinds = list(dict.fromkeys([first, *changes.values()]))
    names = "".join(dict.fromkeys(f"{name}\0" for _, _, name in kinds))
    described = [
        struct.pack(">l?B", offset, is_summer, names.index(f"{name}\0"))
        for offset, is_summer, name in kinds
    ]
    counts = struct.pack(">6L", 0, 0, 0, len(changes), len(kinds), len(names))
    start = b"TZif2".ljust(20, b"\0")
    # The first part, with times of 32 bits, is empty.
    parts = [start, bytes(24), start, counts, struct.pack(f">{len(changes)}q", *changes)]
    parts += [bytes(map(kinds.index, changes.values())), *described, names.encode(), b"\n\n"]
    return b"".join(parts)
