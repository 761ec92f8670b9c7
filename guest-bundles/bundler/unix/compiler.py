"""A `cc` for Linux programs: Zig's clang, with musl's headers for 32-bit RISC-V."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from recipe import cache, pins
from recipe.commands import JOBS, run
from recipe.unpack import unpacked

from ..parts import Sources
from ..workspace import below, by_content

OURS = Path(__file__).parent.parent.parent / "unix"

_FLAGS = """
    --no-default-config --target=wasm32-unknown-unknown -nostdinc -nostdlib -Qunused-arguments
    -mcpu=generic -mbulk-memory -mnontrapping-fptoint -msimd128 -mextended-const
    -mexception-handling -mllvm -wasm-enable-sjlj -mllvm -wasm-use-legacy-eh=false
    -D__linux__ -D__unix__ -ffp-contract=off
"""
_INCLUDES = (
    *(f"libc/include/{part}" for part in ("riscv32-linux-musl", "generic-musl")),
    *(f"libc/include/{part}" for part in ("riscv-linux-any", "any-linux-any")),
    "include",
)
# A program becomes one object, without libc. Only a check of `configure` is really linked.
_LINKER = """#!/bin/sh
[ -n "$WARDIAN_LIBC" ] && exec {zig} wasm-ld "$@" --no-entry $WARDIAN_LIBC \\
    --export-if-defined=main --export-if-defined=__main_argc_argv --export-if-defined=__main_void
exec {zig} wasm-ld --relocatable --fatal-warnings "$@"
"""
# musl has these in libc itself.
_EMPTY_LIBRARIES = ("m", "pthread", "rt", "dl", "util")


class Compiler:
    def __init__(self) -> None:
        self.zig = unpacked(pins.ZIG) / "ziglang/zig"
        self.zig.chmod(0o755)
        own = by_content("unix-headers", below(OURS / "include", "**/*.h"))

        def write_scripts(out: Path) -> None:
            zig = shlex.quote(str(self.zig))
            clang = [*_FLAGS.split(), f"-fuse-ld={out / 'ld'}", f"-L{out}"]
            for folder in [own, *(self.zig.parent / "lib" / part for part in _INCLUDES)]:
                clang += ["-isystem", str(folder)]
            clang.append(f"-ffile-prefix-map={cache.root()}=/build")
            scripts = {
                "cc": f'#!/bin/sh\nexec {zig} clang {shlex.join(clang)} "$@" -fno-pic -g0\n',
                "ld": _LINKER.format(zig=zig),
                "ar": f'#!/bin/sh\nexec {zig} ar "$@"\n',
                "ranlib": f'#!/bin/sh\nexec {zig} ranlib "$@"\n',
            }
            for name, text in scripts.items():
                (out / name).write_text(text)
                (out / name).chmod(0o755)
            for name in _EMPTY_LIBRARIES:
                (out / f"lib{name}.a").write_text("!<arch>\n")

        self.folder = cache.stage("unix-compiler", write_scripts, own, *pins.ZIG.hashes)

    def compile(self, sources: Sources, flags: Sequence[str], cwd: Path, into: Path) -> list[Path]:
        """Compiles by relative names, so that no path of this machine enters the bundle."""

        def compile_one(file: Path) -> Path:
            relative = file.relative_to(cwd)
            output = into / f"{'-'.join(relative.parts)}.o"
            options = ["-O2", *flags, *sources.flags]
            run(self.folder / "cc", *options, "-c", relative, "-o", output, cwd=cwd)
            return output

        files = {file for pattern in sources.patterns for file in cwd.glob(pattern)}
        wanted = [file for file in files if not any(map(file.match, sources.without))]
        into.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(JOBS) as pool:
            return list(pool.map(compile_one, sorted(wanted)))

    def archive(self, objects: Sequence[Path], out: Path) -> None:
        run(self.folder / "ar", "rcs", out, *objects)
