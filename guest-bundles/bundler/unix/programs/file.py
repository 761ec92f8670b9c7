"""file, and its compiled database."""

from __future__ import annotations

import shutil
from pathlib import Path

from recipe.commands import run

from ...sources import source_of
from ..parts import Project, debian

_WITHOUT = "zlib bzlib xzlib zstdlib lzlib lrziplib libseccomp shared"
_OPTIONS = ("--datadir=/etc", *(f"--disable-{part}" for part in _WITHOUT.split()))


def _compile_database(tree: Path) -> None:
    """Only a `file` of the same version can, so this builds one for the machine."""
    native = tree / "native"
    shutil.copytree(source_of(PROJECT.pin), native)
    run("./configure", *_OPTIONS, "--disable-dependency-tracking", "CFLAGS=-O0", cwd=native)
    run("make", "-C", "src", cwd=native)
    run("make", "-C", "magic", cwd=native)
    shutil.copy(native / "magic/magic.mgc", tree)


PROJECT = Project(
    debian(
        "file",
        "5.46",
        "c9cc77c7c560c543135edc555af609d5619dbef011997e988ce40a3d75d86088",
    ),
    programs={"src/file": "file"},
    configure=_OPTIONS,
    make=(("-C", "src"),),
    generate=_compile_database,
    files={"etc/misc/magic.mgc": "magic.mgc"},
)
