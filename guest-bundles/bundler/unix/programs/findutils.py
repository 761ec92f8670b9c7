"""GNU find and xargs."""

from __future__ import annotations

from ..parts import Project, debian
from ..resumable import Forks

PROJECT = Project(
    debian(
        "findutils",
        "4.10.0",
        "1387e0b67ff247d2abde998f90dfbf70c1491391a59ddfecb8ae698789f0a4f5",
    ),
    programs={"find/find": "find", "xargs/xargs": "xargs"},
    configure=("--without-selinux",),
    make=(("-C", "gl"), ("-C", "lib"), ("-C", "find", "find"), ("-C", "xargs", "xargs")),
    edits=(Forks("find/exec.c", "launch"), Forks("xargs/xargs.c", "xargs_do_exec")),
)
