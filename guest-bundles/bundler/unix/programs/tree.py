"""tree."""

from __future__ import annotations

from ...parts import Sources
from ..parts import Project, debian

PROJECT = Project(
    debian(
        "tree",
        "2.2.1",
        "68ac45dc78c0c311ada06200ffc3c285e74223ba208061f8d15ffac25e44b2ec",
    ),
    programs={"tree": "tree"},
    licences=("LICENSE",),
    sources=(Sources(("*.c",)),),
)
