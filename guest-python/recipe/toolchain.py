"""The cross-compiler: Zig's clang, lld and wasi-libc, as `wasi-cc`, `wasi-ar`, `wasi-ranlib`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import cache, pins
from .commands import JOBS, run
from .unpack import unpacked

_CPU = "generic+bulk_memory+nontrapping_fptoint+sign_ext+simd128+multivalue+extended_const"
_TOOLS = {
    "wasi-cc": f"cc -target wasm32-wasi -mcpu={_CPU} -fno-sanitize=all -Wno-date-time",
    "wasi-ar": "ar",
    "wasi-ranlib": "ranlib",
}


class Toolchain:
    def __init__(self) -> None:
        zig = unpacked(pins.ZIG) / "ziglang" / "zig"
        zig.chmod(0o755)
        self.folder = cache.stage("toolchain", _write_wrappers, *pins.ZIG.hashes)
        self._env = {
            "PATH": f"{self.folder}{os.pathsep}{os.environ['PATH']}",
            "WARDIAN_ZIG": str(zig),
            "ZIG_GLOBAL_CACHE_DIR": str(self.folder / "cache"),
            "ZIG_LOCAL_CACHE_DIR": str(self.folder / "cache"),
            "SOURCE_DATE_EPOCH": "0",
        }

    def run(self, *args: str | Path, cwd: Path, env: dict[str, str] | None = None) -> str:
        return run(*args, cwd=cwd, env={**self._env, **(env or {})})

    def compile(
        self, files: Iterable[Path], flags: Sequence[str], *, cwd: Path, into: Path
    ) -> list[Path]:
        """Compiles by relative names, so that no path of this machine enters the guest."""

        def compile_one(file: Path) -> Path:
            output = into / f"{file.stem}.o"
            source = file.relative_to(cwd)
            self.run("wasi-cc", "-DNDEBUG", "-g0", *flags, "-c", source, "-o", output, cwd=cwd)
            return output

        with ThreadPoolExecutor(JOBS) as pool:
            return list(pool.map(compile_one, sorted(files)))


def _write_wrappers(out: Path) -> None:
    for name, arguments in _TOOLS.items():
        (out / name).write_text(f'#!/bin/sh\nexec "$WARDIAN_ZIG" {arguments} "$@"\n')
        (out / name).chmod(0o755)
