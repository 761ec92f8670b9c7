"""SQLite's shell, on the library that Python has too."""

from __future__ import annotations

import re
from pathlib import Path

from recipe import pins

from ...parts import Sources
from ..parts import Project, debian

_OPTIONS = (
    *("-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION", "-DHAVE_LOCALTIME_R"),
    *(f"-DSQLITE_ENABLE_{part}" for part in ("MATH_FUNCTIONS", "FTS4", "FTS5", "RTREE")),
)


def _assemble_shell(tree: Path) -> None:
    def included(line: re.Match[str]) -> str:
        text = (tree / "src" / line[1]).read_text(encoding="utf-8")
        return re.sub(r'(?m)^# *include "sqlite.*', "", text)

    template = (tree / "src/shell.c.in").read_text(encoding="utf-8")
    (tree / "shell.c").write_text(re.sub(r"(?m)^INCLUDE (\S+)", included, template), "utf-8")


LIBRARY = Project(
    pins.SQLITE,
    licences=(),
    sources=(Sources(("sqlite3/sqlite3.c",), (*_OPTIONS, "-Os")),),
    headers=("sqlite3/sqlite3.h",),
)

PROJECT = Project(
    debian(
        "sqlite3",
        "3.46.1",
        "d0cdd2ece271b29e7ce18095745d892517ee26d0f270065b3a25c2e9eb11639c",
    ),
    programs={"sqlite3": "sqlite3"},
    licences=("LICENSE.md",),
    sources=(Sources(("shell.c",), (*_OPTIONS, "-Os")),),
    libraries=(LIBRARY,),
    generate=_assemble_shell,
)
