"""Builds every project, and puts the bundle's module, files and notices together."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from recipe import cache, pins, sources
from recipe.commands import JOBS, run
from recipe.unpack import unpacked

from ..bundle import ROOT, Contents
from ..sources import source_of
from ..workspace import below, say
from . import link, stages, system
from .compiler import OURS, Compiler
from .parts import Project
from .programs import projects

_PACK = ROOT / "guest-python/prelude/_wardian/pack.py"
# The host runs a file that holds this, and then a name, as that program.
_MARK = "\0wardian program\nunix "
_OF_THE_COMPILER = {
    "musl": "ziglang/lib/libc/musl/COPYRIGHT",
    "zig-runtime": "ziglang/LICENSE",
    "emmalloc": "ziglang/lib/libc/wasi/LICENSE-MIT",
}


def contents() -> Contents:
    with cache.locked():
        compiler = Compiler()
        libraries = system.libraries(compiler)
    chosen = projects()
    with ThreadPoolExecutor(JOBS) as pool:
        built = list(pool.map(lambda it: stages.built(compiler, it, libraries), chosen))
    programs = {
        name: folder / "programs" / Path(file).name
        for project, folder in zip(chosen, built, strict=True)
        for file, names in project.programs.items()
        for name in names.split()
    }
    say("linking")
    module = link.build(compiler, programs, libraries)
    licences = _licences(list(_with_libraries(chosen)))
    library = _pack(sorted(programs), built, licences)
    about = {"kind": "programs", "stack_bytes": link.STACK_BYTES}
    return Contents(module, library, about, [project.title() for project in chosen], licences)


def collect_sources(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with cache.locked():
        for pin in [*(project.pin for project in _with_libraries(projects())), pins.ZIG]:
            shutil.copy(sources.fetch(pin), folder)


def _with_libraries(chosen: list[Project]) -> Iterator[Project]:
    for project in chosen:
        yield from (project, *project.libraries)


def _licences(everything: list[Project]) -> dict[str, Path]:
    def write_sources(out: Path) -> None:
        (out / "SOURCES").write_text(text)

    pinned = [project.pin for project in everything] + [pins.ZIG]
    rows = [f"{pin.origin:8}{pin.name} {pin.version}\n        {pin.hashes[0]}\n" for pin in pinned]
    text = "".join([(OURS / "SOURCES.txt").read_text(), "\n", *rows])
    found = {"SOURCES": cache.stage("unix-notice", write_sources, text) / "SOURCES"}
    found |= {name: unpacked(pins.ZIG) / path for name, path in _OF_THE_COMPILER.items()}
    for project in everything:
        for file in below(source_of(project.pin), *project.licences).values():
            found[f"{project.pin.name}-{file.name}"] = file
    return found


def _pack(names: list[str], built: list[Path], licences: Mapping[str, Path]) -> Path:
    def pack(out: Path) -> None:
        own = out / "own"
        for folder in ("bin", "share/licenses"):
            (own / folder).mkdir(parents=True)
        for name in names:
            (own / "bin" / name).write_text(_MARK + name)
        for name, file in licences.items():
            shutil.copy(file, own / "share/licenses" / name)
        roots = [*(folder / "files" for folder in built), OURS / "files", own]
        run(sys.executable, "-IB", _PACK, out / "library.pack", *roots)
        shutil.rmtree(own)

    inputs = (names, *built, repr(licences), cache.contents(OURS / "files"), _PACK.read_bytes())
    return cache.stage("unix-pack", pack, *inputs) / "library.pack"
