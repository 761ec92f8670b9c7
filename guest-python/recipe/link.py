"""The stage that links CPython and the shim into `guest.wasm`."""

from __future__ import annotations

from pathlib import Path

from . import cache
from .toolchain import Toolchain

_SHIM = Path(__file__).parent.parent / "shim"
_INCLUDES = (".", "Include", "Include/internal", "libraries/include")
STACK_BYTES = 8 << 20


def build(toolchain: Toolchain, tree: Path, optimized: Path) -> Path:
    def link(out: Path) -> None:
        includes = [f"-I{tree / folder}" for folder in _INCLUDES]
        flags = ["-O2", "-Wall", "-Werror", "-DPy_BUILD_CORE", *includes]
        objects = toolchain.compile(_SHIM.glob("*.c"), flags, cwd=_SHIM, into=out)
        toolchain.run(
            "wasi-cc",
            "-O3",
            "-mexec-model=reactor",
            *objects,
            optimized / "python.o",
            *sorted(tree.glob("libraries/lib/*.a")),
            *(f"-lwasi-emulated-{part}" for part in ("signal", "getpid", "process-clocks")),
            # Zig puts the stack first in memory, so an overflow traps and overwrites nothing.
            f"-Wl,-z,stack-size={STACK_BYTES}",
            "-Wl,--strip-debug",
            "-o",
            out / "guest.wasm",
            cwd=tree,
        )

    return cache.stage("wasm", link, optimized, cache.contents(_SHIM))
