"""The stage that installs the programs which the packages' own builds run."""

from __future__ import annotations

import sys
from pathlib import Path

from recipe import cache
from recipe.commands import run
from recipe.edits import Edit

_PINNED = "meson==1.13.1 meson-python==0.22.1 ninja==1.13.2 Cython==3.3.2 pybind11==3.1.0"
# A hash has 64 bits here, and a size 32.
_SET_UP = "Cython/Utility/ModuleSetupCode.c"
_EDITS = (
    Edit(_SET_UP, "FromHash_t PyLong_FromSsize_t", "FromHash_t PyLong_FromLongLong"),
    Edit(_SET_UP, "AsHash_t   __Pyx_PyIndex_AsSsize_t", "AsHash_t PyLong_AsLongLong"),
)


def build() -> Path:
    def install(out: Path) -> None:
        run(sys.executable, "-m", "venv", out)
        run(out / "bin/pip", "install", "--only-binary=:all:", *_PINNED.split())
        for edit in _EDITS:
            edit.apply(next(out.glob("lib/*/site-packages")))

    return cache.stage("build-tools", install, sys.executable) / "bin"
