"""The profile that guides the compiler: our text form of it, and the stage that makes clang's."""

from __future__ import annotations

import hashlib
import struct
from pathlib import Path
from typing import NamedTuple

from . import cache, configure, edits, pins

TEXT = Path(__file__).parent.parent / "training/profile.txt"

# LLVM's indexed format, version 7, for counters that were added to its IR.
_MAGIC, _VERSION = 0x8169666F72706CFF, 7 | 1 << 56
# The shares of all counts, in millionths, for which the compiler wants the smallest count.
_CUTOFFS = (*range(100_000, 1_000_000, 100_000), 950_000, 990_000, 999_000, 999_999)


class Function(NamedTuple):
    name: str
    shape: int
    """A hash of its control flow. If that has changed, the compiler ignores the counts."""
    counts: list[int]
    callees: list[dict[str, int]]
    """For each indirect call, how often it went where."""

    def to_line(self) -> str:
        sites = (",".join(f"{name}={n}" for name, n in site.items()) for site in self.callees)
        counts = ",".join(map(str, self.counts))
        return " ".join([self.name, f"{self.shape:x}", counts, *(site or "-" for site in sites)])

    @classmethod
    def from_line(cls, line: str) -> Function:
        name, shape, counts, *sites = line.split()
        pairs = ([pair.split("=") for pair in site.split(",") if pair != "-"] for site in sites)
        callees = [{callee: int(n) for callee, n in site} for site in pairs]
        return cls(name, int(shape, 16), [int(n) for n in counts.split(",")], callees)


def name_hash(name: str) -> int:
    return int.from_bytes(hashlib.md5(name.encode(), usedforsecurity=False).digest()[:8], "little")


def origin() -> str:
    """The profile's first line. The compiler silently drops the counts of code that has changed."""
    inputs = (pins.CPYTHON, pins.ZIG, edits.ALL, configure.settings())
    return f"# trained on {hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]}"


def build() -> Path:
    """Gives the file for `-fprofile-use`."""

    def convert(out: Path) -> None:
        functions = [Function.from_line(line) for line in lines]
        (out / "python.profdata").write_bytes(_indexed(functions))

    lines = TEXT.read_text(encoding="utf-8").splitlines()[1:]
    return cache.stage("profile", convert, *lines) / "python.profdata"


def _words(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def _indexed(functions: list[Function]) -> bytes:
    """A header, a summary, and a hash table by name. Ours has one bucket, which is fast enough."""
    summary = _summary(functions)
    bucket_at = 5 * 8 + len(summary)
    bucket = struct.pack("<H", len(functions))
    for function in functions:
        name, record = function.name.encode(), _record(function)
        bucket += _words(name_hash(function.name), len(name), len(record)) + name + record
    bucket = _padded(bucket)
    header = _words(_MAGIC, _VERSION, 0, 0, bucket_at + len(bucket))
    return header + summary + bucket + _words(1, len(functions), bucket_at)


def _summary(functions: list[Function]) -> bytes:
    counts = sorted((n for function in functions for n in function.counts), reverse=True)
    largest_first = max(function.counts[0] for function in functions)
    fields = (len(functions), len(counts), largest_first, counts[0], counts[0], sum(counts))
    summary = _words(len(fields), len(_CUTOFFS), *fields)
    taken = total = 0
    for cutoff in _CUTOFFS:
        while total * 1_000_000 < cutoff * fields[-1]:
            taken, total = taken + 1, total + counts[taken]
        summary += _words(cutoff, counts[taken - 1], taken)
    return summary


def _record(function: Function) -> bytes:
    sites, calls = function.callees, b""
    if sites:
        calls = _padded(struct.pack("<II", 0, len(sites)) + bytes(map(len, sites)))
        calls += b"".join(_words(name_hash(name), n) for site in sites for name, n in site.items())
    counts = _words(function.shape, len(function.counts), *function.counts)
    return counts + struct.pack("<II", 8 + len(calls), bool(sites)) + calls
