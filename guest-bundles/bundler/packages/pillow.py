"""Pillow, with PNG, JPEG, GIF, WebP and TIFF."""

from __future__ import annotations

from recipe.pins import Pin

from ..parts import Library, Package, Sources, defines, one_more_parameter
from . import compression, fonts

_JPEG_SHA256 = "49b5a974bc59382d35927e3a07eef2ba9a24fe7227cefe52ec44b508e1b90f86"
_TIFF_SHA256 = "2b8b5c4e79cb2a4651796602e45d6179b7f18bc283feab417b8e881ef7e81862"
_WEBP_SHA256 = "e9f5fb44f18054c7f3ceaab5c75ee33077edc79a25de3420eb8d7efda7b3de0e"


def _jpeg(names: str, bits: int) -> Sources:
    files = tuple(f"libjpeg-turbo/src/j{name}.c" for name in names.split())
    return Sources(files, (f"-DBITS_IN_JSAMPLE={bits}",))


_UP_TO_16_BITS = """
    capistd ccolor cdiffct clossls cmainct cprepct csample dapistd dcolor ddiffct dlossls dmainct
    dpostct dsample utils
"""
_UP_TO_12_BITS = f"""{_UP_TO_16_BITS}
    ccoefct cdctmgr dcoefct ddctmgr dmerge fdctfst fdctint idctflt idctfst idctint idctred quant1
    quant2
"""
_8_BITS = f"""{_UP_TO_12_BITS}
    aricom carith darith capimin chuff cicc cinit clhuff cmarker cmaster comapi cparam cphuff ctrans
    dapimin datadst datasrc dhuff dicc dinput dlhuff dmarker dmaster dphuff dtrans error fdctflt
    memmgr memnobs peg_nbits
"""

_JPEG = Library(
    "jpeg",
    Pin("crates", "turbojpeg-sys", "1.2.0", (_JPEG_SHA256,)),
    licences=("libjpeg-turbo/LICENSE.md", "libjpeg-turbo/README.ijg"),
    includes=("libjpeg-turbo/src",),
    sources=(_jpeg(_8_BITS, 8), _jpeg(_UP_TO_12_BITS, 12), _jpeg(_UP_TO_16_BITS, 16)),
    written={
        "libjpeg-turbo/src/jconfig.h": """#define JPEG_LIB_VERSION 62
#define LIBJPEG_TURBO_VERSION 3.1.0
#define LIBJPEG_TURBO_VERSION_NUMBER 3001000
#define MEM_SRCDST_SUPPORTED 1
#ifndef BITS_IN_JSAMPLE
#define BITS_IN_JSAMPLE 8
#endif
""",
        "libjpeg-turbo/src/jconfigint.h": """#define BUILD "0"
#define HIDDEN
#define INLINE inline __attribute__((always_inline))
#define THREAD_LOCAL
#define PACKAGE_NAME "libjpeg-turbo"
#define VERSION "3.1.0"
#define SIZEOF_SIZE_T 4
#define FALLTHROUGH
#if BITS_IN_JSAMPLE == 8
#define C_ARITH_CODING_SUPPORTED 1
#define D_ARITH_CODING_SUPPORTED 1
#endif
""",
        "libjpeg-turbo/src/jversion.h": '#define JVERSION "6b"\n#define JCOPYRIGHT ""\n'
        '#define JCOPYRIGHT_SHORT ""\n',
    },
)

_WEBP = Library(
    "webp",
    Pin("crates", "libwebp-sys", "0.14.5", (_WEBP_SHA256,)),
    licences=("vendor/COPYING", "vendor/PATENTS"),
    includes=("vendor/src",),
    sources=(Sources(("vendor/src/*/*.c", "vendor/sharpyuv/*.c"), ("-Ivendor",)),),
)

_TIFF_FEATURES = """
    CCITT JPEG LOGLUV LZMA LZW MDI NEXT OJPEG PACKBITS PIXARLOG SUBIFD THUNDER WEBP ZIP ZSTD
"""
_TIFF = Library(
    "tiff",
    Pin("debian", "libtiff", "v4.7.0", (_TIFF_SHA256,)),
    licences=("LICENSE.md",),
    includes=("libtiff",),
    sources=(Sources(("libtiff/tif_*.c",), without=("tif_win32.c",)),),
    written={
        "libtiff/tiffconf.h": """#pragma once
#include <inttypes.h>
#include <stddef.h>
#define TIFF_SSIZE_T int32_t
#define HAVE_IEEEFP 1
#define HOST_FILLORDER FILLORDER_LSB2MSB
#define HOST_BIGENDIAN 0
#define STRIPCHOP_DEFAULT TIFF_STRIPCHOP
#define DEFAULT_EXTRASAMPLE_AS_ALPHA 1
#define CHECK_JPEG_YCBCR_SUBSAMPLING 1
"""
        + defines("{}_SUPPORT", _TIFF_FEATURES),
        "libtiff/tif_config.h": """#include "tiffconf.h"
#define SIZEOF_SIZE_T 4
#define STRIP_SIZE_DEFAULT 8192
#define TIFF_MAX_DIR_COUNT 1048576
#define TIFF_SIZE_FORMAT "zu"
#define TIFF_SSIZE_FORMAT PRId32
"""
        + defines("HAVE_{}", "ASSERT_H FCNTL_H FSEEKO STRINGS_H SYS_TYPES_H UNISTD_H"),
        "libtiff/tiffvers.h": """#define TIFFLIB_VERSION_STR "LIBTIFF, Version 4.7.0\\n"
#define TIFFLIB_VERSION 20240911
""",
    },
    needs=(_JPEG, _WEBP, compression.XZ, compression.ZLIB, compression.ZSTD),
)

_CORE = ("_imaging", "decode", "encode", "map", "display", "outline", "path", "libImaging/*")
_FEATURES = [f"-DHAVE_{name}" for name in ("LIBJPEG", "LIBTIFF", "LIBZ")]

PACKAGE = Package(
    fonts.PILLOW,
    edits=(one_more_parameter("src/_imaging.c", "PyCapsule(ImagingObject *self", 2),),
    folders=("src/PIL",),
    modules={
        "PIL._imaging": Sources(tuple(f"src/{name}.c" for name in _CORE)),
        "PIL._imagingft": Sources(("src/_imagingft.c", "src/libImaging/Mode.c")),
        "PIL._webp": Sources(("src/_webp.c", "src/libImaging/Mode.c")),
        "PIL._imagingmath": Sources(("src/_imagingmath.c",)),
        "PIL._imagingmorph": Sources(("src/_imagingmorph.c",)),
    },
    libraries=(_TIFF, *_TIFF.needs, fonts.FREETYPE),
    flags=(*_FEATURES, f'-DPILLOW_VERSION="{fonts.PILLOW.version}"'),
)
