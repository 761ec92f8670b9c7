"""The stage that configures a copy of CPython's tree for WASI."""

from __future__ import annotations

import shutil
from pathlib import Path

from . import cache, native, pins
from .toolchain import Toolchain
from .unpack import unpacked

_SITE = Path(__file__).parent.parent / "config.site"
_OPTIONS = (
    "--prefix=/usr",
    "--with-pymalloc",
    # As on Linux. It would take FNV, since it cannot try an unaligned read.
    "--with-hash-algorithm=siphash13",
    "--without-mimalloc",
    "--without-ensurepip",
    "--disable-test-modules",
    "--disable-ipv6",
    "CC=wasi-cc",
    "AR=wasi-ar",
    "RANLIB=wasi-ranlib",
    "PKG_CONFIG=false",
    "OPT=-O3 -DNDEBUG -g0",
    "CPPFLAGS=-Ilibraries/include",
    "LDFLAGS=-Llibraries/lib",
)
_LIBRARY_FLAGS = {"ZLIB": "-lz", "BZIP2": "-lbz2", "LIBLZMA": "-llzma", "LIBSQLITE3": "-lsqlite3"}
# `configure` leaves it out on WASI. shim/mappings.c has what it needs.
_MORE_MODULES = "*static*\nmmap mmapmodule.c -D_WASI_EMULATED_MMAN -DHAVE_MREMAP -DHAVE_MADVISE\n"


def settings() -> list[str]:
    """What decides the code that is compiled, without comments."""
    site = _SITE.read_text(encoding="utf-8").splitlines()
    return [*_OPTIONS, _MORE_MODULES, *(line for line in site if line and line[0] != "#")]


def build(toolchain: Toolchain, build_python: Path, libraries: Path) -> Path:
    def configure(out: Path) -> None:
        # Building inside the tree keeps every path relative.
        unused = shutil.ignore_patterns("test", "idlelib", "Doc")
        shutil.copytree(source, out, dirs_exist_ok=True, ignore=unused)
        shutil.copytree(libraries, out / "libraries")
        shutil.copy(_SITE, out)
        (out / "Modules/Setup.local").write_text(_MORE_MODULES)
        (out / "build-python").symlink_to(native.interpreter(build_python))
        toolchain.run(
            "./configure",
            "--host=wasm32-wasip1",
            f"--build={toolchain.run('./config.guess', cwd=out).strip()}",
            "--with-build-python=./build-python",
            *_OPTIONS,
            *(f"{name}_LIBS={flag}" for name, flag in _LIBRARY_FLAGS.items()),
            cwd=out,
            env={"CONFIG_SITE": "./config.site"},
        )

    source = unpacked(pins.CPYTHON)
    inputs = (source, toolchain.folder, build_python, libraries, *settings())
    return cache.stage("configured", configure, *inputs)
