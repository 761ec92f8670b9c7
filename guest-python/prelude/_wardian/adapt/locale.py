"""musl takes any name for a locale, and then formats as in C. glibc refuses one that it lacks."""

import os
from typing import Any

_INSTALLED = {"C", "POSIX", "C.UTF-8", "C.utf8", "C.UTF8", "C.utf-8"}
_CATEGORIES = ("LC_CTYPE", "LC_NUMERIC", "LC_TIME", "LC_COLLATE", "LC_MONETARY", "LC_MESSAGES")


def adapt(locale: Any) -> None:
    set_in_libc = locale._setlocale

    def from_environment(category: int) -> list[str]:
        meant = [name for name in _CATEGORIES if category in (locale.LC_ALL, getattr(locale, name))]
        get = os.environ.get
        return [get("LC_ALL") or get(name) or get("LANG") or "C" for name in meant]

    def setlocale(category: int, name: str | None = None, /) -> str:
        if isinstance(name, str):
            # musl's own name for LC_ALL lists each category's.
            wanted = name.split(";") if name else from_environment(category)
            if not _INSTALLED.issuperset(wanted):
                raise locale.Error("unsupported locale setting")
        return str(set_in_libc(category, name))

    locale._setlocale = setlocale
