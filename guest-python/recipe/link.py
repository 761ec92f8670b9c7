"""The stage that links CPython and the shim into `guest.wasm`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from . import cache, libpython, pins
from .toolchain import Toolchain
from .unpack import unpacked

_SHIM = Path(__file__).parent.parent / "shim"
_INCLUDES = (".", "Include", "Include/internal", "libraries/include")
_ALLOCATOR = "ziglang/lib/libc/wasi/emmalloc"
# The linker takes a function from libc as soon as an object needs it. So these come first, each
# before those that use it.
_IN_PLACE_OF_LIBC = [
    "scanning",
    "libc",
    "free_memory",
    "status",
    "mappings",
    "modes",
    "times",
    "paths",
    "strftime",
]
_ONLY_FOR_OUR_HOST = ("absent", "free_memory", "libc", "paths", "status")
# Enough for a cached function to recurse as deep as on Linux. The odd 64 KiB put its top in one
# page table with the data above it, so the scan for dirty pages walks one table fewer.
STACK_BYTES = (12 << 20) + (64 << 10)


def build(toolchain: Toolchain, tree: Path, optimized: Path) -> Path:
    def link(out: Path) -> None:
        inputs: list[str | Path] = ["-mexec-model=reactor", optimized / "python.o"]
        _link(toolchain, tree, _SHIM.glob("*.c"), inputs, out / "guest.wasm")

    return cache.stage("wasm", link, optimized, shim_digest())


def shim_digest() -> bytes:
    return cache.contents(_SHIM)


def command(toolchain: Toolchain, tree: Path, main: Path, out: Path) -> None:
    """Links a program for any WASI runtime."""
    shim = [source for source in _SHIM.glob("*.c") if source.stem not in _ONLY_FOR_OUR_HOST]
    _link(toolchain, tree, [main, *shim], libpython.ARCHIVES, out)


def shim_objects(toolchain: Toolchain, tree: Path, into: Path) -> list[Path]:
    return _compile(toolchain, tree, _SHIM.glob("*.c"), into)


def _compile(toolchain: Toolchain, tree: Path, sources: Iterable[Path], into: Path) -> list[Path]:
    includes = [f"-I{tree / folder}" for folder in _INCLUDES]
    includes.append(f"-isystem{unpacked(pins.ZIG) / _ALLOCATOR}")
    warnings = ["-Wall", "-Werror", "-Wno-bitwise-instead-of-logical"]
    # The fast path sees one slot of the stack through different members of a struct.
    flags = ["-O2", "-fno-strict-aliasing", "-DPy_BUILD_CORE", *warnings, *includes]
    objects = toolchain.compile(sources, flags, cwd=_SHIM.parent, into=into)
    return sorted(objects, key=lambda file: [*_IN_PLACE_OF_LIBC, file.stem].index(file.stem))


def _link(
    toolchain: Toolchain,
    tree: Path,
    sources: Iterable[Path],
    inputs: Iterable[str | Path],
    out: Path,
) -> None:
    toolchain.run(
        "wasi-cc",
        "-O3",
        *_compile(toolchain, tree, sources, out.parent),
        *inputs,
        *sorted(tree.glob("libraries/lib/*.a")),
        *(f"-lwasi-emulated-{part}" for part in ("signal", "getpid", "process-clocks")),
        # Zig puts the stack first in memory, so an overflow traps and overwrites nothing.
        f"-Wl,-z,stack-size={STACK_BYTES}",
        "-o",
        out,
        cwd=tree,
    )
