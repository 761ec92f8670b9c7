"""GNU gzip."""

from __future__ import annotations

from ..parts import Project, debian

_SCRIPTS = ("gunzip", "zcat", "zcmp", "zdiff", "zgrep")

PROJECT = Project(
    debian(
        "gzip",
        "1.13",
        "7454eb6935db17c6655576c2e1b0fabefd38b4d0936e0f87f48cd062ce91a057",
    ),
    programs={"gzip": "gzip"},
    configure=("ac_cv_path_shell=/bin/sh", "GREP=grep"),
    make=(("-C", "lib"), ("version.h",), ("gzip", *_SCRIPTS)),
    files={f"bin/{name}": name for name in _SCRIPTS},
)
