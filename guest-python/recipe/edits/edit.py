"""One replacement of text in one of CPython's files."""

from __future__ import annotations

from typing import NamedTuple


class Edit(NamedTuple):
    file: str
    old: str
    new: str
    times: int = 1


def after(file: str, anchor: str, addition: str) -> Edit:
    return Edit(file, anchor, anchor + addition)


def before(file: str, anchor: str, addition: str) -> Edit:
    return Edit(file, anchor, addition + anchor)


def within(file: str, anchor: str, old: str, new: str, times: int = 1) -> Edit:
    return Edit(file, anchor, anchor.replace(old, new), times)
