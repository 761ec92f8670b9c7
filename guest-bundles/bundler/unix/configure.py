"""The stage that runs a project's `configure`."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from recipe import cache
from recipe.commands import run

from ..sources import source_of
from .compiler import OURS, Compiler
from .parts import Project

_SITE = OURS / "config.site"
_OPTIONS = """
    --host=wasm32-unknown-linux-musl --prefix=/usr --sysconfdir=/etc --disable-nls
    --disable-threads --disable-shared --disable-dependency-tracking --disable-option-checking
"""


def configured(
    compiler: Compiler, project: Project, flags: Sequence[str], system: Sequence[Path]
) -> Path:
    def configure(out: Path) -> None:
        tree = out / "tree"
        shutil.copytree(source_of(project.pin), tree, symlinks=True)
        # Only the last link has these tables, and no check runs.
        (out / "absent").write_text("PROGRAMS\nPROGRAM_COUNT\nSIGNATURES\n")
        libc = [
            *map(str, system),
            "--allow-multiple-definition",
            f"--allow-undefined-file={out / 'absent'}",
        ]
        env = {"CONFIG_SITE": str(_SITE), "WARDIAN_LIBC": " ".join(libc), "CONFIG_SHELL": "/bin/sh"}
        tools = [f"{name.upper()}={compiler.folder / name}" for name in ("cc", "ar", "ranlib")]
        options = [
            *_OPTIONS.split(),
            *tools,
            f"CFLAGS={' '.join(flags)}",
            *(project.configure or ()),
        ]
        run("/bin/sh", "./configure", *options, cwd=tree, env=env)

    inputs = (compiler.folder, project.pin, project.configure, *flags, _SITE.read_bytes())
    return cache.stage(f"configured-{project.pin.name}", configure, *inputs) / "tree"
