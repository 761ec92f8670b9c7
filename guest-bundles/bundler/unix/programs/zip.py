"""Info-ZIP's zip."""

from __future__ import annotations

from ...parts import Sources
from ..parts import Project, debian

_FILES = "zip zipfile zipup fileio util globals crypt ttyio unix/unix crc32 zbz2err deflate trees"
_FLAGS = (
    *("-I.", "-std=gnu89", "-D_GNU_SOURCE", "-DUNIX", "-DUIDGID_NOT_16BIT", "-DLARGE_FILE_SUPPORT"),
    *("-DUNICODE_SUPPORT", "-DHAVE_DIRENT_H", "-DHAVE_TERMIOS_H", "-include", "time.h"),
)

PROJECT = Project(
    debian(
        "zip",
        "3.0",
        "f0e8bb1f9b7eb0b01285495a2699df3a4b766784c1765a8f1aeedf63c0806369",
    ),
    programs={"zip": "zip"},
    licences=("LICENSE",),
    sources=(Sources(tuple(f"{name}.c" for name in _FILES.split()), _FLAGS),),
)
