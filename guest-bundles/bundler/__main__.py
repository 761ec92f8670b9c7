"""The command behind `scripts/build-guest`."""

from __future__ import annotations

import argparse
import hashlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from recipe import cache, configure, native, pins, stdlib
from recipe.commands import JOBS, BuildError
from recipe.link import STACK_BYTES
from recipe.stages import interpreter as build_interpreter
from recipe.unpack import unpacked

from . import bundle, cxx, files, fonts, link, stages, time_zones
from .cross import Cross
from .guests import GUESTS
from .packages import numpy, openblas
from .packages.fonts import RAQM
from .parts import Library
from .unix.contents import collect_sources
from .unix.contents import contents as unix_contents
from .workspace import below, say

_SOURCES_OF_PYTHON = (
    *(f"guest-python/{part}" for part in ("recipe", "shim", "prelude", "training")),
    *(f"guest-bundles/{part}" for part in ("bundler", "native", "prelude")),
)
_SOURCES_OF_UNIX = (
    *(f"guest-python/{part}" for part in ("recipe", "shim")),
    *(f"guest-bundles/{part}" for part in ("bundler", "unix")),
)
_STAMP = "made-from"


def guests_folder() -> Path:
    """Where `crates/wasm/src/bundle.rs` looks."""
    if named := os.environ.get("WARDIAN_GUESTS"):
        return Path(named)
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "wardian/guests"


def sources_digest(name: str) -> str:
    """Of all in this checkout that goes into a bundle."""
    folders = _SOURCES_OF_UNIX if name == "unix" else _SOURCES_OF_PYTHON
    parts = [cache.contents(bundle.ROOT / folder) for folder in folders]
    return hashlib.sha256(repr((parts, configure.settings())).encode()).hexdigest()


def is_current(name: str) -> bool:
    stamp = guests_folder() / name / _STAMP
    return stamp.exists() and stamp.read_text() == sources_digest(name)


def build(name: str, *, makes_wheel: bool) -> None:
    made_from = sources_digest(name)
    contents = unix_contents() if name == "unix" else _python_contents(name)
    written = bundle.write(contents, guests_folder() / name)
    written.with_name(_STAMP).write_text(made_from)
    print(written)
    if makes_wheel:
        say("writing the wheel")
        print(bundle.write_wheel(name, written, contents))


def _python_contents(name: str) -> bundle.Contents:
    say("building the interpreter, unless it is cached")
    with cache.locked():
        interpreter = build_interpreter()
    packages, cross = GUESTS[name], Cross(interpreter.toolchain, interpreter.tree)
    sites = {package.pin.name: stages.package(cross, package) for package in packages}
    libraries = {library.name: library for package in packages for library in package.libraries}
    archives = [stages.library(cross, one) for one in libraries.values() if one.sources]
    blas = stages.library(cross, openblas.LIBRARY)
    modules = {
        file.partition(".")[0].replace("/", "."): path
        for site in sites.values()
        for file, path in sorted(below(site, "**/*.so").items())
    }
    includes = [f"-I{stages.interface(cross, numpy.PACKAGE)}/numpy/_core/include"]
    includes += stages.include_flags((RAQM,))
    module = link.build(interpreter, cross, modules, blas, [*archives, cxx.build(cross)], includes)

    python = native.interpreter(interpreter.build_python)
    named = [f"{package.pin.name} {package.pin.version}" for package in packages]
    licences = _licences(cross, sites, list(libraries.values())) | fonts.licences()
    with ThreadPoolExecutor(JOBS) as pool:
        parts = list(pool.map(lambda site: files.of_package(python, *site), sites.items()))
    parts += fonts.build(sites["fonttools"], sites["matplotlib"]), time_zones.build()
    parts.append(files.our_own(python, named, licences))
    with cache.locked():
        library = stdlib.build(interpreter.build_python, interpreter.tree, *parts) / "library.pack"
    about = {"python_version": pins.CPYTHON.version, "stack_bytes": STACK_BYTES}
    return bundle.Contents(module, library, about, named, stdlib.licences() | licences)


def _licences(cross: Cross, sites: dict[str, Path], libraries: list[Library]) -> dict[str, Path]:
    found = {name: cross.zig.parent / file for name, file in cxx.LICENCES.items()}
    folders = [
        (name, site, ("*.dist-info/**/*LICEN[CS]E*", "*.dist-info/licenses/**/*"))
        for name, site in sites.items()
    ]
    owners = [(library.name, unpacked(library.pin), library.licences) for library in libraries]
    for name, folder, patterns in (*folders, *owners):
        for path, file in sorted(below(folder, *patterns).items()):
            title = path.rpartition(".dist-info/")[2].removeprefix("licenses/")
            found[f"{name}-{title.replace('/', '-')}"] = file
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/build-guest", description="Builds a guest.")
    parser.add_argument("guest", choices=[*GUESTS, "unix"])
    parser.add_argument("--no-wheel", action="store_true", help="write only the bundle")
    parser.add_argument(
        "--check", action="store_true", help="only fail unless it was built from these sources"
    )
    parser.add_argument(
        "--sources", type=Path, metavar="FOLDER", help="only collect the sources of `unix` there"
    )
    args = parser.parse_args()
    if args.sources:
        if args.guest != "unix":
            parser.error("--sources is for unix")
        return collect_sources(args.sources)
    if args.check:
        sys.exit(not is_current(args.guest))
    if sys.version_info < (3, 11):
        raise BuildError("the packages' own builds need Python 3.11 or later")
    with cache.locked("bundles.lock"):
        build(args.guest, makes_wheel=not args.no_wheel)


if __name__ == "__main__":
    try:
        main()
    except BuildError as error:
        sys.exit(f"cannot build the guest: {error}")
    except KeyboardInterrupt:
        sys.exit("stopped; the same command goes on from here")
