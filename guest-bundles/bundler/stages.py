"""The stages that build one library, and one package.

A package's stage has `site/`, which is what pip would install, but each `.so` there is an object.
"""

from __future__ import annotations

import shutil
from pathlib import Path

from recipe import cache

from . import make, meson, tools
from .cross import Cross
from .parts import Library, Package
from .workspace import below, by_content, edited, say

_HEADERS = ("**/*.h", "**/*.hpp", "**/*.hh")
# What a package's build asks of the numpy that it is compiled against.
_GET_INCLUDE = "def get_include(): return __path__[0] + '/_core/include'\n"


def headers_of(library: Library) -> Path:
    source = edited(library.pin, library.edits, library.written)
    files: dict[str, Path] = {}
    for folder in library.includes:
        files |= below(source / folder, *_HEADERS)
    return by_content(f"headers-{library.name}", files)


def include_flags(libraries: tuple[Library, ...]) -> list[str]:
    return [f"-I{headers_of(library)}" for library in libraries]


def library(cross: Cross, part: Library) -> Path:
    def compile_all(out: Path) -> None:
        say(f"compiling {part.name}")
        source, objects = edited(part.pin, part.edits, part.written), []
        if part.make:
            shutil.copy(make.archive(cross, part, part.make, source), out / "library.a")
        for number, sources in enumerate(part.sources):
            compiled = cross.compile(sources, flags, source, out / "objects")
            # An archive knows its members by name, and one file may be compiled twice.
            objects += [file.rename(file.with_suffix(f".{number}.o")) for file in compiled]
        cross.archive(objects, out / "library.a")
        shutil.rmtree(out / "objects", ignore_errors=True)

    flags = include_flags((part, *part.needs))
    return cache.stage(f"lib-{part.name}", compile_all, cross.folder, repr(part)) / "library.a"


def package(cross: Cross, part: Package) -> Path:
    def install(out: Path) -> None:
        source, site = edited(part.pin, part.edits), out / "site"
        if part.pin.origin == "pypi":
            shutil.copytree(source, site)
            return
        if part.meson is not None:
            meson.install(cross, source, part.meson, flags, importable, out)
        for folder in part.folders:
            shutil.copytree(source / folder, site / Path(folder).name)
        for name, sources in part.modules.items():
            say(f"compiling {name}")
            objects = cross.compile(sources, flags, source, out / "objects")
            cross.link("--relocatable", *objects, "-o", site / f"{name.replace('.', '/')}.so")
            shutil.rmtree(out / "objects")
        _describe(part, source, site / f"{part.pin.name}-{part.pin.version}.dist-info")

    flags = [*part.flags, *include_flags(part.libraries)]
    importable = [interface(cross, other) for other in part.compiled_against]
    inputs = (
        cross.folder,
        repr(part),
        *flags,
        *importable,
        *([tools.build()] if part.meson else []),
    )
    return cache.stage(f"package-{part.pin.name}", install, *inputs) / "site"


def _describe(part: Package, source: Path, info: Path) -> None:
    """As a wheel would, for `importlib.metadata` and for the notices."""
    info.mkdir()
    shutil.copy(source / "PKG-INFO", info / "METADATA")
    for name, file in below(source, *part.licences).items():
        (info / "licenses" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, info / "licenses" / name)


def interface(cross: Cross, part: Package) -> Path:
    """Its headers alone, so that a change to the rest does not build its users again."""
    site = package(cross, part)
    stub = site.with_name("__init__.py")
    stub.write_text(_GET_INCLUDE)
    files = below(site, *_HEADERS, "**/*.pxd", *part.lends) | {f"{part.pin.name}/__init__.py": stub}
    return by_content(f"interface-{part.pin.name}", files)
