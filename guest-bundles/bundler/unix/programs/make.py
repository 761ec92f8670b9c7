"""GNU make."""

from __future__ import annotations

from pathlib import Path

from recipe.commands import run

from ..parts import Project, debian


def _write_makefiles(tree: Path) -> None:
    """Debian leaves the manual out, so `configure` could not write all of them."""
    run("./config.status", "Makefile", "lib/Makefile", "src/config.h", "depfiles", cwd=tree)


PROJECT = Project(
    debian(
        "make-dfsg",
        "4.4.1",
        "3b16b00ea1079af9f8096bbc71ff7cc00c249fc6a862003da3c42308a0adb0fe",
    ),
    known_as="make 4.4.1",
    programs={"make": "make"},
    configure=("--no-create", "--without-guile", "--disable-load", "--enable-posix-spawn"),
    generate=_write_makefiles,
    make=(("-C", "lib"), ("make",)),
)
