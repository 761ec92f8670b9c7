"""The C libraries behind extension modules. A new library is one more row of `_LIBRARIES`."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from . import cache, pins
from .toolchain import Toolchain
from .unpack import unpacked


class _Library(NamedTuple):
    name: str
    pin: pins.Pin
    sources: tuple[str, ...]
    headers: tuple[str, ...]
    flags: tuple[str, ...]
    without: tuple[str, ...] = ()


_XZ_PARTS = ("common", "lzma", "lz", "check", "delta", "rangecoder", "simple")
_BZIP2_PARTS = ("blocksort", "huffman", "crctable", "randtable", "compress", "decompress", "bzlib")

_LIBRARIES = (
    _Library(
        "z",
        pins.ZLIB,
        ("src/zlib/*.c",),
        ("src/zlib/zlib.h", "src/zlib/zconf.h"),
        ("-O2", "-DHAVE_UNISTD_H"),
    ),
    _Library(
        "bz2",
        pins.BZIP2,
        tuple(f"bzip2-*/{part}.c" for part in _BZIP2_PARTS),
        ("bzip2-*/bzlib.h",),
        ("-O2",),
    ),
    _Library(
        "lzma",
        pins.XZ,
        tuple(f"xz/src/liblzma/{part}/*.c" for part in _XZ_PARTS),
        ("xz/src/liblzma/api/lzma.h", "xz/src/liblzma/api/lzma"),
        (
            *("-O2", "-DHAVE_CONFIG_H", "-DTUKLIB_FAST_UNALIGNED_ACCESS", "-I.", "-Ixz/src/common"),
            *(f"-Ixz/src/liblzma/{part}" for part in ("api", *_XZ_PARTS)),
        ),
        without=("*_mt.c", "*_small.c", "*gen.c", "hardware_*.c"),
    ),
    _Library(
        "sqlite3",
        pins.SQLITE,
        ("sqlite3/sqlite3.c",),
        ("sqlite3/sqlite3.h",),
        (
            "-Os",
            "-DSQLITE_THREADSAFE=0",
            "-DSQLITE_OMIT_LOAD_EXTENSION",
            "-DSQLITE_MAX_VARIABLE_NUMBER=250000",
            "-DSQLITE_ENABLE_MATH_FUNCTIONS",
            "-DSQLITE_ENABLE_FTS4",
            "-DSQLITE_ENABLE_FTS5",
            "-DSQLITE_ENABLE_RTREE",
            "-DHAVE_LOCALTIME_R",
        ),
    ),
)


def build(toolchain: Toolchain) -> Path:
    """A folder with `include/` and `lib/`."""

    def compile_all(out: Path) -> None:
        (out / "include").mkdir()
        (out / "lib").mkdir()
        for library in _LIBRARIES:
            _compile(library, toolchain, out)

    hashes = [library.pin.hashes[0] for library in _LIBRARIES]
    return cache.stage("libraries", compile_all, toolchain.folder, *hashes)


def _compile(library: _Library, toolchain: Toolchain, out: Path) -> None:
    tree = unpacked(library.pin)
    files = [
        file
        for pattern in library.sources
        for file in tree.glob(pattern)
        if not any(file.match(excluded) for excluded in library.without)
    ]
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        objects = toolchain.compile(files, library.flags, cwd=tree, into=Path(scratch))
        toolchain.run("wasi-ar", "rcs", f"lib/lib{library.name}.a", *objects, cwd=out)
    for header in (found for pattern in library.headers for found in tree.glob(pattern)):
        if header.is_dir():
            shutil.copytree(header, out / "include" / header.name)
        else:
            shutil.copy(header, out / "include")
