"""GNU sed."""

from __future__ import annotations

from ..parts import MAKE_HEADERS, Project, add_goal_for_headers, debian

PROJECT = Project(
    debian(
        "sed",
        "4.9",
        "6e226b732e1cd739464ad6862bd1a1aba42d7982922da7a53519631d24975181",
    ),
    programs={"sed/sed": "sed"},
    configure=("--disable-acl", "--without-selinux"),
    make=(MAKE_HEADERS, ("sed/sed",)),
    generate=add_goal_for_headers,
)
