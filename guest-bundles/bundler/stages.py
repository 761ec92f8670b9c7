"""The stages that build one library, and one package.

A package's stage has `site/`, which is what pip would install, but each `.so` there is an object.
"""

from __future__ import annotations

import shutil
from pathlib import Path

from recipe import cache

from . import make, meson, ninja, tools
from .cross import Cross
from .parts import Library, Package
from .workspace import below, by_content, edited, say

_HEADERS = ("**/*.h", "**/*.hpp", "**/*.hh", "**/*.tcc")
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
        source = edited(part.pin, part.edits, part.written)
        if part.make:
            shutil.copy(make.archive(cross, part, part.make, source), out / "library.a")
        own_headers = [f"-I{source / folder}" for folder in part.includes]
        plan = ninja.Plan(cross, source, [*own_headers, *include_flags(part.needs)])
        if part.precompiled:
            plan.precompile(part.precompiled, part.sources[0].flags)
        groups = [plan.add(str(number), sources) for number, sources in enumerate(part.sources)]
        plan.run()
        cross.archive([file for objects in groups for file in objects], out / "library.a")

    inputs = (cross.folder, repr(part), cache.code_of(ninja))
    return cache.stage(f"lib-{part.name}", compile_all, *inputs) / "library.a"


def package(cross: Cross, part: Package) -> Path:
    def install(out: Path) -> None:
        source, site = edited(part.pin, part.edits, part.written), out / "site"
        left_out = shutil.ignore_patterns(*part.left_out)
        if part.pin.origin == "pypi":
            shutil.copytree(source, site, ignore=left_out)
            return
        if part.meson is not None:
            meson.install(cross, source, part.meson, flags, importable, out)
        for folder in part.folders:
            shutil.copytree(source / folder, site / Path(folder).name, ignore=left_out)
        plan = ninja.Plan(cross, source, flags)
        modules = {name: plan.add(name, each, part.cython) for name, each in part.modules.items()}
        plan.run(importable)
        for name, objects in modules.items():
            cross.link("--relocatable", *objects, "-o", site / f"{name.replace('.', '/')}.so")
        _describe(part, source, site / f"{part.pin.name}-{part.pin.version}.dist-info")

    flags = [*part.flags, *include_flags(part.libraries)]
    importable = [interface(cross, other) for other in part.compiled_against]
    if part.modules:
        flags += [f"-I{found}" for folder in importable for found in folder.glob("*/_core/include")]
    inputs = (cross.folder, repr(part), *flags, *importable, tools.build(), cache.code_of(ninja))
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
