"""GNU awk."""

from __future__ import annotations

from ..parts import Project, debian
from ..resumable import Forks

PROJECT = Project(
    debian(
        "gawk",
        "5.2.1",
        "2337a0283b180ec1b9c727973a34781c6478b3ae9bcbdcca0a4dc49861d75a65",
    ),
    programs={"gawk": "awk gawk"},
    configure=("--disable-extensions", "--disable-mpfr", "--disable-pma", "--without-readline"),
    make=(("-C", "support"), ("gawk",)),
    edits=(Forks("io.c", "two_way_open gawk_popen"),),
)
