"""The stages that every guest starts with, in their order."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from . import configure, libpython, libraries, native, optimize, profile
from .toolchain import Toolchain


class Interpreter(NamedTuple):
    build_python: Path
    toolchain: Toolchain
    tree: Path
    optimized: Path


def configured() -> tuple[Path, Toolchain, Path]:
    build_python, toolchain = native.build(), Toolchain()
    tree = configure.build(toolchain, build_python, libraries.build(toolchain))
    return build_python, toolchain, tree


def interpreter() -> Interpreter:
    build_python, toolchain, unbuilt = configured()
    # The profile has no sizes of copies, which the compiler would warn about.
    flags = f"-flto -fprofile-use={profile.build()} -Wno-backend-plugin {optimize.INLINING}"
    tree = libpython.build(toolchain, unbuilt, flags)
    return Interpreter(build_python, toolchain, tree, optimize.build(toolchain, tree))
