"""GNU which."""

from __future__ import annotations

from pathlib import Path

from ...parts import Sources
from ..parts import Project, debian

_FLAGS = ("-I.", "-DHAVE_CONFIG_H", "-D_GNU_SOURCE", "-DNEED_XMALLOC", "-DNEED_XREALLOC")


def _write_config(tree: Path) -> None:
    present = "STDC_HEADERS HAVE_UNISTD_H HAVE_STRING_H HAVE_STDLIB_H HAVE_GETCWD HAVE_GETGROUPS"
    lines = [f"#define {name} 1" for name in f"{present} HAVE_PWD_H HAVE_GETPWNAM".split()]
    lines += ["#define GETGROUPS_T gid_t", '#define VERSION "2.21"']
    (tree / "config.h").write_text("\n".join(lines))


PROJECT = Project(
    debian(
        "gnu-which",
        "2.21+dfsg",
        "0d3cfbda99a560b024006d785c9c4cc5605736948ce63b446776a278d58cbdab",
    ),
    known_as="which",
    programs={"which": "which"},
    sources=(Sources(("which.c", "bash.c", "tilde/*.c"), _FLAGS),),
    generate=_write_config,
)
