"""GNU bc."""

from __future__ import annotations

from pathlib import Path

from recipe.edits.edit import Edit, before

from ..parts import Project, debian

# Its own build would run a first `bc` to compile the library. `-l` reads the source instead.
_LOAD_MATH = """  static file_node math = {"/etc/bc/libmath.b"};
  math.next = file_names;
  if (use_math) file_names = memcpy (malloc (sizeof math), &math, sizeof math);
"""


def _leave_out_compiled_math(tree: Path) -> None:
    (tree / "bc/libmath.h").write_text("{0}")


PROJECT = Project(
    debian(
        "bc",
        "1.07.1",
        "62adfca89b0a1c0164c2cdca59ca210c1d44c3ffc46daf9931cf4942664cb02a",
    ),
    programs={"bc/bc": "bc"},
    configure=("--without-readline",),
    make=(("-C", "lib"), ("-C", "bc", "-o", "libmath.h", "-o", "bc.c", "-o", "scan.c", "bc")),
    edits=(
        Edit("bc/main.c", "if (use_math && first_file)", "if (0)"),
        before("bc/main.c", "  /* Other environment processing. */", _LOAD_MATH),
    ),
    generate=_leave_out_compiled_math,
    files={"etc/bc/libmath.b": "bc/libmath.b"},
)
