"""The stage that optimizes all of CPython as one unit. It is slow, so the shim is linked later."""

from __future__ import annotations

from pathlib import Path

from . import cache, libpython
from .toolchain import Toolchain

# Weighing costs against a profile's benefits would copy the whole evaluator into its callers. And
# inlining large frames would overflow the C stack before CPython's recursion limit is reached.
INLINING = "-mllvm -inline-enable-cost-benefit-analysis=false -mllvm -inline-max-stacksize=128"


def build(toolchain: Toolchain, tree: Path) -> Path:
    def optimize(out: Path) -> None:
        options = ["--relocatable", "--lto-O3", "-o", str(out / "python.o")]
        # Each function names its own features, and the default CPU would add bulk memory.
        options += ["-mllvm", "-mcpu=mvp", *INLINING.split()]
        linker = ["sh", "-c", '"$WARDIAN_ZIG" wasm-ld "$@"', "wasm-ld"]
        toolchain.run(*linker, *options, "--whole-archive", *libpython.ARCHIVES, cwd=tree)

    return cache.stage("optimized", optimize, tree)
