"""Runs a package's own meson build with our compilers, and installs it into a folder."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from recipe.commands import run

from . import ninja, tools
from .cross import Cross
from .workspace import say

_CROSS_FILE = """\
[binaries]
c = {cc!r}
cpp = {cxx!r}
ar = {ar!r}
python = {python!r}
pybind11-config = {pybind11!r}
[built-in options]
c_args = {flags!r}
cpp_args = {flags!r}
[properties]
needs_exe_wrapper = true
skip_sanity_check = true
longdouble_format = 'IEEE_QUAD_LE'
[host_machine]
system = 'wasi'
cpu_family = 'wasm32'
cpu = 'wasm32'
endian = 'little'
"""


def install(
    cross: Cross,
    source: Path,
    options: Sequence[str],
    flags: Sequence[str],
    importable: Sequence[Path],
    out: Path,
) -> None:
    """`importable` has the headers and Cython's declarations of other packages."""
    programs, build = tools.build(), source.with_name("build")
    env = {
        **cross.env,
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": os.pathsep.join(map(str, importable)),
    }
    # numpy has a meson of its own.
    own = source / "vendored-meson/meson/meson.py"
    meson: list[str | Path] = [programs / "python", own] if own.exists() else [programs / "meson"]
    settings = _CROSS_FILE.format(
        cc=str(cross.folder / "cc"),
        cxx=[str(cross.folder / "c++"), *flags],
        ar=str(cross.folder / "ar"),
        python=str(programs / "python"),
        pybind11=str(programs / "pybind11-config"),
        flags=list(flags),
    )
    options = ["-Dbuildtype=release", "-Db_ndebug=true", "--prefix=/", *options]
    options += ["-Dpython.platlibdir=/site", "-Dpython.purelibdir=/site"]
    configured, wanted = build / "configured", repr((settings, options, env["PYTHONPATH"]))
    if not (configured.exists() and configured.read_text() == wanted):
        say(f"configuring {source.parent.name}")
        shutil.rmtree(build, ignore_errors=True)
        (file := source.with_name("cross.ini")).write_text(settings)
        run(*meson, "setup", build, source, f"--cross-file={file}", *options, env=env)
        configured.write_text(wanted)
    ninja.run(build / "build.ninja", build, env)
    run(*meson, "install", "-C", build, "--no-rebuild", "--quiet", f"--destdir={out}", env=env)
