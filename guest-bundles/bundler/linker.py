"""The `ld` of a package's own build. A shared module becomes one object, for `link.py` to take."""

from __future__ import annotations

import os
import shlex
import sys

_WITH_A_VALUE = ("-m", "-soname", "-rpath", "-rpath-link", "--version-script", "--entry", "-z")


def main(words: list[str]) -> None:
    linker = [os.environ["WARDIAN_ZIG"], "wasm-ld"]
    if "--version" in words:
        os.execv(linker[0], [*linker, "--version"])
    rest = iter(words)
    for word in rest:
        if word in _WITH_A_VALUE:
            next(rest)
        elif word == "-o":
            linker += [word, next(rest)]
        elif word.endswith("whole-archive") or not word.startswith("-"):
            linker.append(word)
    if "-shared" in words:
        linker += ["--relocatable", "--fatal-warnings"]
    else:
        # Only a check of what the system has links a program.
        linker += ["--no-entry", "--export-if-defined=__main_argc_argv"]
        linker += ["--export-if-defined=__main_void"]
        linker += shlex.split(os.environ["WARDIAN_SYSTEM_LIBRARIES"])
    os.execv(linker[0], linker)


if __name__ == "__main__":
    main(sys.argv[1:])
