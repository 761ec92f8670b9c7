"""The stage that builds the C++ library with exceptions, from the sources in Zig's wheel."""

from __future__ import annotations

import shutil
from pathlib import Path

from recipe import cache

from .cross import Cross
from .parts import Sources
from .workspace import say

LICENCES = {part: f"lib/{part}/LICENSE.TXT" for part in ("libcxx", "libcxxabi", "libunwind")}

_COMMON = ("-std=c++23", "-w", "-Ilibcxx/src", "-Ilibcxx/libc", "-DLIBC_NAMESPACE=__llvm_libc")
_PARTS = (
    Sources(
        ("libcxx/src/*.cpp", "libcxx/src/ryu/*.cpp"),
        (*_COMMON, "-D_LIBCPP_BUILDING_LIBRARY", "-DLIBCXX_BUILDING_LIBCXXABI"),
        without=("new.cpp", "atomic.cpp", "barrier.cpp"),
    ),
    Sources(
        ("libcxxabi/src/*.cpp",),
        (*_COMMON, "-D_LIBCXXABI_BUILDING_LIBRARY", "-D_LIBCPP_BUILDING_LIBRARY"),
        without=("cxa_noexception.cpp", "cxa_thread_atexit.cpp"),
    ),
    Sources(
        ("libunwind/src/Unwind-wasm.c",),
        ("-w", "-fwasm-exceptions", "-Ilibunwind/include", "-D_LIBUNWIND_HIDE_SYMBOLS"),
    ),
)


def build(cross: Cross) -> Path:
    def compile_all(out: Path) -> None:
        say("compiling the C++ library")
        top, scratch = cross.zig.parent / "lib", out / "objects"
        objects = [file for part in _PARTS for file in cross.compile(part, (), top, scratch)]
        cross.archive(objects, out / "libc++.a")
        shutil.rmtree(scratch)

    return cache.stage("cxx", compile_all, cross.folder) / "libc++.a"
