"""How a file in `packages/` describes a package, and the C libraries that it needs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from recipe.edits import Edit
from recipe.pins import Pin


@dataclass(frozen=True)
class Sources:
    """Files to compile, as patterns below the source's top."""

    patterns: tuple[str, ...]
    flags: tuple[str, ...] = ()
    without: tuple[str, ...] = ()


@dataclass(frozen=True)
class Make:
    """A library's own build: the arguments of each call of `make` in a folder, and its result."""

    folder: str
    variables: tuple[str, ...]
    steps: tuple[tuple[str, ...], ...]
    archive: str


@dataclass(frozen=True)
class Library:
    """Linked into the guest once, for every module that uses it."""

    name: str
    pin: Pin
    licences: tuple[str, ...]
    includes: tuple[str, ...]
    """The folders that hold its headers."""
    sources: tuple[Sources, ...] = ()
    edits: tuple[Edit, ...] = ()
    written: Mapping[str, str] = field(default_factory=dict)
    """Files that its own build would generate."""
    needs: tuple[Library, ...] = ()
    make: Make | None = None
    precompiled: str | None = None
    """A header that the first of its `sources` all start with."""


@dataclass(frozen=True)
class Package:
    """A pure wheel, unless it has `meson` or `folders`."""

    pin: Pin
    edits: tuple[Edit, ...] = ()
    meson: tuple[str, ...] | None = None
    """The options of its own build."""
    folders: tuple[str, ...] = ()
    """Without meson: the folders of Python to take from its source, and the modules to compile."""
    modules: Mapping[str, Sources] = field(default_factory=dict)
    cython: tuple[str, ...] = ()
    """The options for the modules' `.pyx` and `.py` files."""
    written: Mapping[str, str] = field(default_factory=dict)
    """Files that its own build would generate."""
    left_out: tuple[str, ...] = ()
    """Patterns of names that the guest has no use for."""
    libraries: tuple[Library, ...] = ()
    compiled_against: tuple[Package, ...] = ()
    flags: tuple[str, ...] = ()
    licences: tuple[str, ...] = ("LICENSE*",)
    lends: tuple[str, ...] = ()
    """What the builds of other packages need of it, besides headers."""


def one_more_parameter(file: str, up_to_the_last: str, times: int = 1) -> Edit:
    """WebAssembly traps where a function is called with more arguments than it takes."""
    return Edit(file, f"{up_to_the_last})", f"{up_to_the_last}, void *unused)", times)


def defines(pattern: str, names: str) -> str:
    """For a header that says what a library was configured with."""
    return "".join(f"#define {pattern.format(name)} 1\n" for name in names.split())
