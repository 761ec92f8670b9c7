"""The stage that compiles musl, as it is for Linux, from the compiler's own copy."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from recipe import cache
from recipe.edits import Edit

from ..parts import Sources
from .compiler import OURS, Compiler

_FOLDERS = """
    conf ctype dirent env errno exit fcntl fenv internal legacy linux locale math misc mman
    multibyte network passwd prng process regex sched search select signal stat stdio stdlib string
    temp termios thread time unistd
"""
# `unix/libc/` and `unix/linux/` have these, or nothing can use them.
_LEFT_OUT = """
    __init_tls __reset_tls vdso fork vfork _Fork siglongjmp sigsetjmp_tail clone sbrk brk
    pthread_create pthread_cancel synccall __unmapself timer_* cache membarrier
    memchr memcmp memset memrchr strchrnul
"""
_FLAGS = "-std=c99 -D_XOPEN_SOURCE=700 -ffreestanding -fno-strict-aliasing -w"
_EDITS = (
    Edit("stdlib/strtod.c", "double strtod(", "double strtod_of_musl("),
    # Without rules of its own, a name like EST5EDT is a file's.
    Edit(
        "time/__tz.c",
        "if (*s != ':') {",
        "if (*s != ':' && !(strlen(s) == 7 && !strcmp(s+5, \"DT\"))) {",
    ),
    Edit(
        "process/execvp.c",
        "#include <unistd.h>",
        "#define execve execve_or_shell\n#include <unistd.h>",
    ),
)
# Scripts and tests expect glibc's words.
_MESSAGES = {
    "0": "Success",
    "EBUSY": "Device or resource busy",
    "ECHILD": "No child processes",
    "EDEADLK": "Resource deadlock avoided",
    "EDOM": "Numerical argument out of domain",
    "EILSEQ": "Invalid or incomplete multibyte or wide character",
    "EIO": "Input/output error",
    "ELOOP": "Too many levels of symbolic links",
    "EMFILE": "Too many open files",
    "ENAMETOOLONG": "File name too long",
    "ENOMEM": "Cannot allocate memory",
    "ENOTSUP": "Operation not supported",
    "ENOTTY": "Inappropriate ioctl for device",
    "EOVERFLOW": "Value too large for defined data type",
    "ERANGE": "Numerical result out of range",
    "ESPIPE": "Illegal seek",
    "EXDEV": "Invalid cross-device link",
}


def inner_flags(compiler: Compiler) -> list[str]:
    """For a file that is a part of musl."""
    musl = compiler.zig.parent / "lib/libc/musl"
    folders = [
        OURS / "arch",
        *(musl / it for it in ("arch/generic", "src/include", "src/internal")),
    ]
    return [*_FLAGS.split(), *(f"-I{folder}" for folder in folders), f"-I{musl}/arch/riscv32"]


def build(compiler: Compiler) -> Path:
    def compile_all(out: Path) -> None:
        source = out / "musl"
        shutil.copytree(compiler.zig.parent / "lib/libc/musl/src", source)
        _reword(source / "errno/__strerror.h")
        for edit in _EDITS:
            edit.apply(source)
        sources = Sources(
            (*(f"{folder}/*.c" for folder in _FOLDERS.split()), "malloc/reallocarray.c"),
            without=tuple(f"{name}.c" for name in _LEFT_OUT.split()),
        )
        objects = compiler.compile(sources, inner_flags(compiler), source, source / "objects")
        compiler.archive(objects, out / "musl.a")
        shutil.rmtree(source)

    return (
        cache.stage("musl", compile_all, compiler.folder, cache.contents(OURS / "arch")) / "musl.a"
    )


def _reword(file: Path) -> None:
    text = file.read_text()
    for name, message in _MESSAGES.items():
        text = re.sub(rf'E\({name}, *".*"\)', f'E({name}, "{message}")', text)
    file.write_text(text)
