"""Info-ZIP's unzip."""

from __future__ import annotations

from recipe.edits.edit import before

from ...parts import Sources
from ..parts import Project, debian

_FILES = """
    unzip crc32 crypt envargs explode extract fileio globals inflate list match process ttyio
    ubz2err unreduce unshrink zipinfo unix/unix
"""
_FLAGS = (
    *("-I.", "-D_GNU_SOURCE", "-DUNIX", "-DLINUX", "-DLARGE_FILE_SUPPORT", "-DDATE_FORMAT=DF_YMD"),
    *("-DUNICODE_SUPPORT", "-DUNICODE_WCHAR", "-DUTF8_MAYBE_NATIVE", "-DNO_LCHMOD", "-DNOMEMCPY"),
    *(
        "-DHAVE_DIRENT_H",
        "-DHAVE_TERMIOS_H",
        "-DNO_WORKING_ISPRINT",
        "-DGOT_UTIMBUF",
        "-include",
        "utime.h",
    ),
)

PROJECT = Project(
    debian(
        "unzip",
        "6.0",
        "036d96991646d0449ed0aa952e4fbe21b476ce994abc276e49d30e686708bd37",
    ),
    programs={"unzip": "unzip zipinfo"},
    licences=("LICENSE",),
    sources=(Sources(tuple(f"{name}.c" for name in _FILES.split()), _FLAGS),),
    # Otherwise an entry may be taken for a link because an earlier one was.
    edits=(
        before(
            "process.c",
            "    /* do Amigas (AMIGA_) also have volume labels? */",
            "    G.pInfo->symlink = 0;\n",
        ),
    ),
)
