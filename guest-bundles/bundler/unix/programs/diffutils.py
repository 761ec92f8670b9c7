"""GNU diff, cmp, diff3 and sdiff."""

from __future__ import annotations

from ..parts import Project, debian, without_stack_guard

PROJECT = Project(
    debian(
        "diffutils",
        "3.10",
        "90e5e93cc724e4ebe12ede80df1634063c7a855692685919bfe60b556c9bd09e",
    ),
    programs={f"src/{name}": name for name in ("cmp", "diff", "diff3", "sdiff")},
    configure=("ac_cv_func_fork_works=no",),
    edits=without_stack_guard("lib/config.h"),
    make=(("-C", "lib"), ("-C", "src")),
)
