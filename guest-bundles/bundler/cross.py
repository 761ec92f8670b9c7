"""Compilers for the packages: Zig's clang, with WebAssembly's exceptions, as a plain `cc`."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from recipe import cache, pins
from recipe.commands import JOBS, run
from recipe.toolchain import Toolchain
from recipe.unpack import unpacked

from .parts import Sources
from .workspace import below, by_content

NATIVE = Path(__file__).parent.parent / "native"

_FLAGS = """
    --no-default-config --target=wasm32-wasip1 -nostdinc -nostdlib -Qunused-arguments
    -mcpu=generic -mbulk-memory -mnontrapping-fptoint -msimd128 -mextended-const
    -mexception-handling -mllvm -wasm-enable-sjlj -mllvm -wasm-use-legacy-eh=false
    -D_WASI_EMULATED_SIGNAL -D_WASI_EMULATED_GETPID -D_WASI_EMULATED_PROCESS_CLOCKS
    -D_WASI_EMULATED_MMAN -ffp-contract=off
"""
# Zig's own C++ library has no exceptions or threads. `cxx.py` builds one with these settings.
_CXX_FLAGS = """
    --driver-mode=g++ -fwasm-exceptions
    -D_LIBCPP_ABI_VERSION=1 -D_LIBCPP_ABI_NAMESPACE=__1 -D_LIBCPP_HAS_THREADS=1
    -D_LIBCPP_HAS_THREAD_API_PTHREAD=1 -D_LIBCPP_HAS_MONOTONIC_CLOCK -D_LIBCPP_HAS_TERMINAL
    -D_LIBCPP_HAS_MUSL_LIBC=1 -D_LIBCPP_HAS_FILESYSTEM=1 -D_LIBCPP_HAS_RANDOM_DEVICE
    -D_LIBCPP_HAS_LOCALIZATION -D_LIBCPP_HAS_UNICODE -D_LIBCPP_HAS_WIDE_CHARACTERS
    -D_LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0 -D_LIBCPP_PSTL_BACKEND_SERIAL
    -D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE
    -D_LIBCPP_DISABLE_VISIBILITY_ANNOTATIONS -D_LIBCXXABI_DISABLE_VISIBILITY_ANNOTATIONS
"""
_C_INCLUDES = ("include", "libc/include/wasm-wasi-musl", "libc/include/generic-musl")
_CXX_INCLUDES = ("libcxx/include", "libcxxabi/include")
# `-pthread` would ask for shared memory, and nothing here is loaded at run time.
_COMPILER = """#!/bin/sh
for word; do shift; [ "$word" = -pthread ] || set -- "$@" "$word"; done
exec {clang} "$@" -fno-pic -g0
"""


class Cross:
    def __init__(self, toolchain: Toolchain, tree: Path) -> None:
        self.zig = unpacked(pins.ZIG) / "ziglang/zig"
        self.libc = _find_libc(toolchain)
        headers = below(tree / "Include", "**/*.h") | below(tree, "pyconfig.h")
        headers["cpython/pthread_stubs.h"] = NATIVE / "pthread_stubs.h"
        self.headers = by_content("headers", headers)
        own = by_content("own-headers", below(NATIVE / "include", "**/*.h"))

        def write_scripts(out: Path) -> None:
            for name, flags, includes in [
                ("cc", _FLAGS, _C_INCLUDES),
                ("c++", _CXX_FLAGS + _FLAGS, _CXX_INCLUDES + _C_INCLUDES),
            ]:
                clang = [str(self.zig), "clang", *flags.split(), f"-I{self.headers}"]
                for folder in [own, *(self.zig.parent / "lib" / part for part in includes)]:
                    clang += ["-isystem", str(folder)]
                clang += [f"-fuse-ld={out / 'ld'}", f"-ffile-prefix-map={cache.root()}=/build"]
                _write_script(out / name, _COMPILER.format(clang=shlex.join(clang)))
            _write_script(out / "ar", f'#!/bin/sh\nexec {shlex.quote(str(self.zig))} ar "$@"\n')
            _write_script(out / "ld", '#!/bin/sh\nexec "$WARDIAN_PYTHON" "$WARDIAN_LINKER" "$@"\n')

        self.folder = cache.stage("cross", write_scripts, self.headers, own, toolchain.folder)
        self.env = {
            "SOURCE_DATE_EPOCH": "0",
            "WARDIAN_PYTHON": sys.executable,
            "WARDIAN_LINKER": str(Path(__file__).with_name("linker.py")),
            "WARDIAN_ZIG": str(self.zig),
            "WARDIAN_SYSTEM_LIBRARIES": shlex.join(map(str, self.libc[1:])),
        }

    def compile(self, sources: Sources, flags: Sequence[str], cwd: Path, into: Path) -> list[Path]:
        def compile_one(file: Path) -> Path:
            relative = file.relative_to(cwd)
            output = into / f"{'-'.join(relative.parts)}.o"
            compiler = self.folder / ("cc" if file.suffix == ".c" else "c++")
            options = ["-O2", "-DNDEBUG", *flags, *sources.flags]
            run(compiler, *options, "-c", relative, "-o", output, cwd=cwd, env=self.env)
            return output

        files = {file for pattern in sources.patterns for file in cwd.glob(pattern)}
        wanted = [file for file in files if not any(map(file.match, sources.without))]
        into.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(JOBS) as pool:
            return list(pool.map(compile_one, sorted(wanted)))

    def archive(self, objects: Sequence[Path], out: Path) -> None:
        run(self.folder / "ar", "rcs", out, *objects)

    def link(self, *args: str | Path) -> None:
        run(self.zig, "wasm-ld", *args)


def _write_script(file: Path, text: str) -> None:
    file.write_text(text)
    file.chmod(0o755)


def _find_libc(toolchain: Toolchain) -> list[Path]:
    """The start-up code, and then the libraries, that Zig builds when it first links."""

    def copy(out: Path) -> None:
        (out / "empty.c").touch()
        command = ["wasi-cc", "-O3", "-mexec-model=reactor", "-v", "empty.c", "-o", "empty.wasm"]
        for word in shlex.split(toolchain.run(*command, cwd=out).rpartition("wasm-ld")[2]):
            if (file := out / word).name in names:
                (out / file.name).write_bytes(file.read_bytes())

    names = ("crt1-reactor.o", "libc.a", "libzigc.a", "libcompiler_rt.a")
    folder = cache.stage("libc", copy, toolchain.folder)
    return [folder / name for name in names]
