"""A native Python of the pinned version, which freezes modules and compiles bytecode."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

from . import cache, pins
from .commands import JOBS, require, run
from .unpack import unpacked


def build() -> Path:
    """Returns the stage's folder; `interpreter` finds the program in it."""

    def configure_and_make(out: Path) -> None:
        require(shlex.split(os.environ.get("CC", "cc"))[0], "a C compiler")
        require("make", "make")
        (out / "Modules").mkdir()
        # Only what compiling and sysconfig need, so the machine's own libraries do not matter.
        (out / "Modules/Setup.local").write_text(
            "*static*\n_struct _struct.c\nmath mathmodule.c\n_opcode _opcode.c\n"
            "unicodedata unicodedata.c\n"
        )
        options = ["--disable-test-modules", "--without-ensurepip", "--without-mimalloc"]
        configure = os.path.relpath(source / "configure", out)
        run("sh", configure, *options, "OPT=-O0 -DNDEBUG", cwd=out)
        run("make", f"-j{JOBS}", "pybuilddir.txt", cwd=out)

    source = unpacked(pins.CPYTHON)
    return cache.stage("native", configure_and_make, source)


def interpreter(folder: Path) -> Path:
    # CPython adds a suffix where the file system cannot tell `python` from `Python/`.
    return folder / "python" if (folder / "python").is_file() else folder / "python.exe"
