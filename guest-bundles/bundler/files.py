"""The stages that lay out the packages' Python, and their licences, as the guest sees them."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from pathlib import Path

from recipe import cache, pins
from recipe.stdlib import compile_bytecode

from .workspace import say

_PRELUDE = Path(__file__).parent.parent / "prelude"
_SITE = f"lib/python{pins.PYTHON_SERIES}/site-packages"
# What only compilers, type checkers and the packages' own tests read.
_LEFT_OUT = "*.so *.a *.h *.c *.cpp *.pyi *.pxd *.pyx *.pxi *.in test tests conftest.py __pycache__"


def of_package(python: Path, name: str, site: Path) -> Path:
    def lay_out(out: Path) -> None:
        say(f"compiling the bytecode of {name}")
        shutil.copytree(site, out / _SITE, ignore=shutil.ignore_patterns(*_LEFT_OUT.split()))
        # Some record how they were built.
        for config in out.glob("**/*config*.py"):
            text = config.read_text(encoding="utf-8")
            config.write_text(text.replace(str(cache.root()), "/build"), encoding="utf-8")
        compile_bytecode(python, out)

    return cache.stage(f"files-{name}", lay_out, site.parent, _LEFT_OUT)


def our_own(python: Path, packages: list[str], licences: Mapping[str, Path]) -> Path:
    def lay_out(out: Path) -> None:
        shutil.copytree(_PRELUDE, out / _SITE, ignore=shutil.ignore_patterns("__pycache__"))
        (out / _SITE / "_wardian_data/packages.txt").write_text("\n".join(packages))
        (out / "share/licenses").mkdir(parents=True)
        for name, file in licences.items():
            shutil.copy(file, out / "share/licenses" / name)
        compile_bytecode(python, out)

    notices = (name.encode() + file.read_bytes() for name, file in licences.items())
    return cache.stage("own-files", lay_out, cache.contents(_PRELUDE), *packages, *notices)
