"""bzip2, which `tar j` needs."""

from __future__ import annotations

from ...parts import Sources
from ..parts import Project, debian

PROJECT = Project(
    debian(
        "bzip2",
        "1.0.8",
        "ab5a03176ee106d3f0fa90e381da478ddae405918153cca248e682cd0c4a2269",
    ),
    programs={"bzip2": "bzip2 bunzip2 bzcat"},
    licences=("LICENSE",),
    sources=(
        Sources(
            ("*.c",), without=("bzip2recover.c", "dlltest.c", "mk251.c", "spewG.c", "unzcrash.c")
        ),
    ),
)
