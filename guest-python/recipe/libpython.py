"""The stage that compiles CPython's static libraries for WASI."""

from __future__ import annotations

import shutil
from pathlib import Path

from . import cache, edits, evaluator, pins
from .commands import JOBS
from .toolchain import Toolchain

ARCHIVES = (
    f"libpython{pins.PYTHON_SERIES}.a",
    "Modules/_decimal/libmpdec/libmpdec.a",
    "Modules/expat/libexpat.a",
    "Modules/_hacl/libHacl_Hash_SHA2.a",
)
# Wasmtime makes a call into the host of each `memory.copy`. Without that instruction, the compiler
# calls the functions in shim/memory.c, which keep short copies in the guest.
_FLAGS = "-O3 -DNDEBUG -g0 -mno-bulk-memory -mno-bulk-memory-opt"


def build(toolchain: Toolchain, configured: Path, flags: str) -> Path:
    def make(out: Path) -> None:
        shutil.copytree(configured, out, symlinks=True, dirs_exist_ok=True)
        for edit in edits.ALL:
            edit.apply(out)
        evaluator.generate(out)
        toolchain.run(
            "make", "-s", f"-j{JOBS}", f"OPT={_FLAGS} {flags}", *ARCHIVES, "pybuilddir.txt", cwd=out
        )

    generator = cache.code_of(evaluator)
    return cache.stage("libpython", make, configured, repr(edits.ALL), generator, flags)
