"""Vim's xxd."""

from __future__ import annotations

from ...parts import Sources
from ..parts import Project, debian

PROJECT = Project(
    debian(
        "vim",
        "9.1.1230",
        "203640cca8fa97603868ef42f34eeb723803ab15fd141b68b1cba54b7993b2bf",
    ),
    known_as="xxd",
    programs={"xxd": "xxd"},
    licences=("LICENSE",),
    sources=(Sources(("src/xxd/xxd.c",), ("-DUNIX",)),),
)
