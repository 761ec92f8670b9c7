"""All that a program is linked with: musl, and our part of libc and of Linux below it."""

from __future__ import annotations

import shutil
from pathlib import Path

from recipe import cache
from recipe.toolchain import Toolchain

from ..cross import _find_libc
from ..parts import Sources
from . import musl
from .compiler import OURS, Compiler

_SHIM = OURS.parent.parent / "guest-python/shim"
_FROM_THE_SHIM = ("memory.c", "scanning.c")
_OWN = ("-Wall", "-Werror", "-std=gnu23")


def libraries(compiler: Compiler) -> list[Path]:
    """In the order in which the linker is to look."""

    def compile_ours(out: Path) -> None:
        scratch = out / "objects"
        allocator = ("-w", "-DNDEBUG", f"-isystem{compiler.zig.parent}/lib/libc/wasi/emmalloc")
        parts = [
            (OURS, Sources(("linux/*.c", "libc/numbers.c", "libc/strings.c"), _OWN)),
            (OURS, Sources(("libc/allocator.c",), allocator)),
            (OURS, Sources(("libc/thread.c",), tuple(musl.inner_flags(compiler)))),
            (_SHIM, Sources(_FROM_THE_SHIM)),
        ]
        flags = ["-fno-strict-aliasing"]
        objects = [it for cwd, part in parts for it in compiler.compile(part, flags, cwd, scratch)]
        compiler.archive(objects, out / "ours.a")
        shutil.rmtree(scratch)

    inputs = [cache.contents(OURS), *((_SHIM / name).read_bytes() for name in _FROM_THE_SHIM)]
    ours = cache.stage("unix-system", compile_ours, compiler.folder, *inputs) / "ours.a"
    # Zig has moved some of musl into its own library, and into the compiler's.
    *_, of_zig, of_the_compiler = _find_libc(Toolchain())
    return [ours, musl.build(compiler), of_zig, of_the_compiler]
