"""How a file in `programs/` describes a project, and the programs that it gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from recipe.edits import Edit
from recipe.pins import Pin

from ..parts import Sources
from .resumable import Forks


def debian(package: str, version: str, sha256: str) -> Pin:
    """The upstream tarball of one of Debian's source packages. Debian's patches are not applied."""
    return Pin("debian", package, version, (sha256,))


# Automake's generated headers come first only for `make all`, which also wants manuals and tests.
MAKE_HEADERS = ("-f", "Makefile", "-f", "headers.mk", "headers")


def without_stack_guard(config: str) -> tuple[Edit, ...]:
    """gnulib would look for the stack's end at each start, to report an overflow that traps."""
    return (
        Edit(config, "#define STACK_DIRECTION 0", "#define STACK_DIRECTION -1"),
        Edit("lib/c-stack.c", "  segv_action = action ? action : null_action;", "  return 0;"),
    )


def add_goal_for_headers(tree: Path) -> None:
    (tree / "headers.mk").write_text("headers: $(BUILT_SOURCES)\n")


@dataclass(frozen=True)
class Project:
    """Built by its own `configure` and `make`, or else from `sources`."""

    pin: Pin
    licences: tuple[str, ...] = ("COPYING",)
    programs: Mapping[str, str] = field(default_factory=dict)
    """For each file that its build links, the names that run it, between spaces."""
    configure: tuple[str, ...] | None = None
    make: tuple[tuple[str, ...], ...] = ((),)
    """The arguments of each call of `make`."""
    sources: tuple[Sources, ...] = ()
    """They become its one program, or a library if it has none."""
    flags: tuple[str, ...] = ()
    libraries: tuple[Project, ...] = ()
    headers: tuple[str, ...] = ()
    """What a library's users include."""
    edits: tuple[Edit | Forks, ...] = ()
    generate: Callable[[Path], None] | None = None
    """Writes into the source's folder what its own build would have made."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Scripts and data: for each path in the guest, the file in the build's folder."""
    known_as: str = ""
    """What a model is told, if that is not its pin's name and version."""

    def title(self) -> str:
        return self.known_as or f"{self.pin.name} {self.pin.version.partition('+')[0]}"
