"""One replacement of text in one of the files of CPython or a package."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ..commands import BuildError

# The input from which CPython generates its evaluator's cases.
BYTECODES = "Python/bytecodes.c"


class Edit(NamedTuple):
    file: str
    old: str
    new: str
    times: int = 1

    def applied_to(self, text: str) -> str:
        if (found := text.count(self.old)) != self.times:
            raise BuildError(f"{self.file} has {found} matches for {self.old!r}")
        return text.replace(self.old, self.new)

    def apply(self, tree: Path) -> None:
        file = tree / self.file
        file.write_text(self.applied_to(file.read_text(encoding="utf-8")), encoding="utf-8")


def after(file: str, anchor: str, addition: str) -> Edit:
    return Edit(file, anchor, anchor + addition)


def before(file: str, anchor: str, addition: str) -> Edit:
    return Edit(file, anchor, addition + anchor)


def within(file: str, anchor: str, old: str, new: str, times: int = 1) -> Edit:
    return Edit(file, anchor, anchor.replace(old, new), times)
