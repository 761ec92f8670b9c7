"""The stage that builds one project.

It has `programs/`, with an object for each, and `files/`, or else `library.a` and `include/`.
"""

from __future__ import annotations

import dataclasses
import inspect
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from recipe import cache
from recipe.commands import JOBS, run

from ..sources import source_of
from ..workspace import below, say
from . import resumable
from .compiler import Compiler
from .configure import configured
from .parts import Project


def built(compiler: Compiler, project: Project, system: Sequence[Path]) -> Path:
    def build(out: Path) -> None:
        say(f"building {project.pin.name}")
        tree = out / "tree"
        shutil.copytree(start, tree, symlinks=True)
        _relocate(tree, start)
        for edit in project.edits:
            edit.apply(tree)
        if project.generate:
            project.generate(tree)
        if project.configure is None:
            _compile(compiler, project, flags, libraries, tree)
        else:
            for arguments in project.make:
                run("make", f"-j{JOBS}", *arguments, cwd=tree)
        _collect(project, tree, out)
        shutil.rmtree(tree)

    libraries = [built(compiler, library, system) for library in project.libraries]
    flags = ["-O2", "-std=gnu17", "-w", *project.flags]
    flags += [flag for it in libraries for flag in (f"-I{it}/include", f"-L{it}")]
    is_configured = project.configure is not None
    start = (
        configured(compiler, project, flags, system) if is_configured else source_of(project.pin)
    )
    described = dataclasses.replace(project, generate=None, libraries=(), known_as="")
    code = [inspect.getsource(it) for it in (resumable, project.generate) if it]
    inputs = (compiler.folder, start.parent, repr(described), *code, *libraries)
    return cache.stage(f"program-{project.pin.name}", build, *inputs)


def _relocate(tree: Path, original: Path) -> None:
    """`configure` has written its folder into the makefiles, and `make` is not to write there."""
    for makefile in tree.rglob("Makefile"):
        found = makefile.stat()
        makefile.write_bytes(makefile.read_bytes().replace(bytes(original), bytes(tree)))
        os.utime(makefile, ns=(found.st_atime_ns, found.st_mtime_ns))


def _compile(
    compiler: Compiler, project: Project, flags: list[str], libraries: list[Path], tree: Path
) -> None:
    objects = [
        file for part in project.sources for file in compiler.compile(part, flags, tree, tree / "o")
    ]
    for program in project.programs:
        archives = [file for library in libraries for file in library.glob("*.a")]
        run(compiler.folder / "cc", *objects, *archives, "-o", tree / program)
    if not project.programs:
        compiler.archive(objects, tree / "library.a")


def _collect(project: Project, tree: Path, out: Path) -> None:
    wanted = {f"programs/{Path(file).name}": tree / file for file in project.programs}
    wanted |= {f"files/{path}": tree / file for path, file in project.files.items()}
    wanted |= {f"include/{file.name}": file for file in below(tree, *project.headers).values()}
    if not project.programs:
        wanted[f"lib{project.pin.name}.a"] = tree / "library.a"
    for path, file in wanted.items():
        (out / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, out / path)
