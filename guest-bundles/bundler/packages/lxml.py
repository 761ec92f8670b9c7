"""lxml, with libxml2 and libxslt. Their `iconv` is `native/iconv.c`."""

from __future__ import annotations

from recipe.edits import Edit
from recipe.pins import Pin

from ..parts import Library, Package, Sources, defines
from . import compression

_SHA256 = "6cb01e7459e7a99d0e446ef323ec4e2c50549407d606756d1ed5f3e0dc82b8c6"
# Debian's archive, which leaves out some tests, and GNOME's.
_LIBXML2_HASHES = (
    "5868d20db42ee21e4881bc53050c7fa226286a277cb3d0543f76b81f7571e934",
    "98087fd181d9070724f3fbc65c7377db03038eb92bd882374daff44940138821",
)
_LIBXSLT_SHA256 = "9acfe68419c4d06a45c550321b3212762d92f41465062ca4ea19e632ee5d216e"


def _version(prefix: str, dotted: str) -> str:
    major, minor, patch = map(int, dotted.split("."))
    number = major * 10_000 + minor * 100 + patch
    return f"""#pragma once
#define {prefix}_DOTTED_VERSION "{dotted}"
#define {prefix}_VERSION {number}
#define {prefix}_VERSION_STRING "{number}"
#define {prefix}_VERSION_EXTRA ""
"""


_XML_FEATURES = """
    TREE OUTPUT PUSH READER PATTERN WRITER SAX1 VALID HTML C14N CATALOG XPATH XPTR XINCLUDE ICONV
    ISO8859X REGEXP AUTOMATA RELAXNG SCHEMAS SCHEMATRON ZLIB
"""
_XML_PROGRAMS = "lintmain.c run*.c shell.c test*.c xmlcatalog.c xmllint.c"
_LIBXML2_PIN = Pin("upstream", "libxml2", "2.15.4", _LIBXML2_HASHES)
_LIBXML2 = Library(
    "libxml2",
    _LIBXML2_PIN,
    licences=("Copyright",),
    includes=("include",),
    sources=(Sources(("*.c",), ("-I.",), without=tuple(_XML_PROGRAMS.split())),),
    edits=(
        Edit(
            "encoding.c",
            'iconv_open("UTF-8", name)',
            'iconv_open(flags & XML_ENC_HTML ? "UTF-8//REPLACE" : "UTF-8", name)',
        ),
    ),
    written={
        # The shim has `dup`, which WASI's headers lack.
        "config.h": '#define XML_SYSCONFDIR "/etc"\nint dup(int);\n',
        "include/libxml/xmlversion.h": _version("LIBXML", _LIBXML2_PIN.version)
        + defines("LIBXML_{}_ENABLED", _XML_FEATURES)
        + "#define LIBXML_TEST_VERSION\n#include <libxml/xmlexports.h>\n",
    },
    needs=(compression.ZLIB,),
)

_XSLT_HAS = """
    CLOCK_GETTIME GETTIMEOFDAY GMTIME_R INTTYPES_H LOCALTIME_R SNPRINTF STAT SYS_STAT_H SYS_TIME_H
    SYS_TYPES_H UNISTD_H VSNPRINTF
"""
_LIBXSLT_PIN = Pin("upstream", "libxslt", "1.1.45", (_LIBXSLT_SHA256,))
_LIBXSLT = Library(
    "libxslt",
    _LIBXSLT_PIN,
    licences=("Copyright",),
    includes=(".",),
    sources=(Sources(("libxslt/*.c", "libexslt/*.c")),),
    written={
        "config.h": defines("HAVE_{}", _XSLT_HAS),
        "libxslt/xsltconfig.h": _version("LIBXSLT", _LIBXSLT_PIN.version)
        + "#define WITH_PROFILER\n#define LIBXSLT_PUBLIC\n#define LIBXSLT_ATTR_FORMAT(at, from)\n",
        "libexslt/exsltconfig.h": _version("LIBEXSLT", "0.8.25"),
    },
    needs=(_LIBXML2,),
)

PACKAGE = Package(
    Pin("sdist", "lxml", "6.2.1", (_SHA256,)),
    folders=("src/lxml",),
    modules={
        "lxml.etree": Sources(("src/lxml/etree.pyx",)),
        "lxml.objectify": Sources(("src/lxml/objectify.pyx",)),
        "lxml._elementpath": Sources(("src/lxml/_elementpath.py",)),
        "lxml.html.diff": Sources(("src/lxml/html/diff.py",)),
        "lxml.html._difflib": Sources(("src/lxml/html/_difflib.py",)),
    },
    cython=("-Isrc", "-Xbinding=True"),
    libraries=(_LIBXSLT, _LIBXML2, compression.ZLIB),
    flags=("-w", "-Isrc", "-Isrc/lxml/includes", "-DCYTHON_CLINE_IN_TRACEBACK=0"),
    licences=("LICENSE*.txt",),
    left_out=("*.pxi", "*.dep"),
)
