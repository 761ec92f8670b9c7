"""Runs a library's own `make` with our compilers."""

from __future__ import annotations

from pathlib import Path

from recipe.commands import JOBS, run

from .cross import Cross
from .parts import Library, Make


def archive(cross: Cross, part: Library, make: Make, source: Path) -> Path:
    folder, configured = source / make.folder, source.with_name("configured")
    # A makefile knows when a file of C has changed, but seldom when a header or a flag has.
    changes = [*part.edits, *part.written.items()]
    wanted = repr(
        (cross.folder, make, [each for each in changes if not str(each[0]).endswith(".c")])
    )
    if not (configured.exists() and configured.read_text() == wanted):
        for built in [*folder.rglob("*.o"), *folder.rglob("*.a")]:
            built.unlink()
        configured.write_text(wanted)
    tools = f"CC={cross.folder / 'cc'}", f"AR={cross.folder / 'ar'}"
    for step in make.steps:
        run("make", f"-j{JOBS}", *tools, *make.variables, *step, cwd=folder, env=cross.env)
    return folder / make.archive
