"""GNU patch."""

from __future__ import annotations

from ..parts import Project, debian

PROJECT = Project(
    debian(
        "patch",
        "2.8",
        "f87cee69eec2b4fcbf60a396b030ad6aa3415f192aa5f7ee84cad5e11f7f5ae3",
    ),
    programs={"src/patch": "patch"},
    configure=("--disable-xattr",),
    make=(("-C", "lib"), ("-C", "src")),
)
