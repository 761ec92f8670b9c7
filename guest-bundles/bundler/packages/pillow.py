"""Pillow, with PNG, JPEG, GIF, WebP, and TIFF without compression."""

from __future__ import annotations

from recipe import pins
from recipe.pins import Pin

from ..parts import Library, Package, Sources, one_more_parameter
from . import fonts

_JPEG_SHA256 = "49b5a974bc59382d35927e3a07eef2ba9a24fe7227cefe52ec44b508e1b90f86"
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

# The interpreter has the code.
_ZLIB = Library("zlib", pins.ZLIB, licences=(), includes=("src/zlib",))

_CORE = ("_imaging", "decode", "encode", "map", "display", "outline", "path", "libImaging/*")
_FEATURES = ("-DHAVE_LIBJPEG", "-DHAVE_LIBZ", f'-DPILLOW_VERSION="{fonts.PILLOW.version}"')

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
    libraries=(_JPEG, _WEBP, _ZLIB, fonts.FREETYPE),
    flags=_FEATURES,
)
