"""GNU grep, with PCRE2 for `-P`."""

from __future__ import annotations

from pathlib import Path

from recipe.edits.edit import Edit

from ...parts import Sources
from ..parts import Project, debian, without_stack_guard


def _take_generic_files(tree: Path) -> None:
    for name in ("config.h.generic", "pcre2.h.generic", "pcre2_chartables.c.dist"):
        (tree / "src" / name).rename((tree / "src" / name).with_suffix(""))


PCRE2 = Project(
    debian(
        "pcre2",
        "10.46",
        "8d28d7f2c3b970c3a4bf3776bcbb5adfc923183ce74bc8df1ebaad8c1985bd07",
    ),
    licences=("LICENCE.md",),
    sources=(
        Sources(
            ("src/pcre2_*.c",),
            ("-DHAVE_CONFIG_H", "-DPCRE2_CODE_UNIT_WIDTH=8", "-DSUPPORT_UNICODE"),
            without=(
                *("*_dftables.c", "*_fuzzsupport.c", "*_printint.c", "*_ucptables.c"),
                *("*_jit_match.c", "*_jit_misc.c", "*_jit_test.c"),
            ),
        ),
    ),
    headers=("src/pcre2.h",),
    generate=_take_generic_files,
)

PROJECT = Project(
    debian(
        "grep",
        "3.11",
        "1db2aedde89d0dea42b16d9528f894c8d15dae4e190b59aecc78f5a951276eab",
    ),
    programs={"src/grep": "grep"},
    configure=("--enable-perl-regexp", "PCRE_CFLAGS=-DPCRE2_STATIC", "PCRE_LIBS=-lpcre2"),
    make=(("-C", "lib"), ("-C", "src")),
    libraries=(PCRE2,),
    files={"bin/egrep": "src/egrep", "bin/fgrep": "src/fgrep"},
    # Models type these two often, and need no reminder.
    edits=(
        *without_stack_guard("config.h"),
        Edit(
            "src/egrep.sh",
            'echo "$cmd: warning: $cmd is obsolescent; using @grep@ @option@" >&2\n',
            "",
        ),
    ),
)
