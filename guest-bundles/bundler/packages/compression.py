"""The libraries that compress, for Arrow, libtiff and Pillow."""

from __future__ import annotations

from recipe import pins
from recipe.pins import Pin

from ..parts import Library, Sources

_BROTLI_SHA256 = "02b2f7b5a83485efe448a44ddf7983def05c3bb1dcf917d4f7154070260e13de"
_LZ4_SHA256 = "537512904744b35e232912055ccf8ec66d768639ff3abe5788d90d792ec5f48b"
_SNAPPY_SHA256 = "90f74bc1fbf78a6c56b3c4a082a05103b3a56bb17bca1a27e052ea11723292dc"
_ZSTD_SHA256 = "91e19ebc2adc8f83e43039e79776e3fda8ca919132d68a1fed6a5faca2683748"

# The interpreter has the code of these three.
ZLIB = Library("zlib", pins.ZLIB, licences=(), includes=("src/zlib",))
BZIP2 = Library("bzip2", pins.BZIP2, licences=(), includes=("bzip2-1.0.8",))
XZ = Library("xz", pins.XZ, licences=(), includes=("xz/src/liblzma/api",))

BROTLI = Library(
    "brotli",
    Pin("sdist", "brotli", "1.2.1", (_BROTLI_SHA256,)),
    licences=("LICENSE",),
    includes=("c/include",),
    sources=(Sources(("c/common/*.c", "c/dec/*.c", "c/enc/*.c")),),
)

LZ4 = Library(
    "lz4",
    Pin("debian", "lz4", "1.10.0", (_LZ4_SHA256,)),
    licences=("lib/LICENSE",),
    includes=("lib",),
    sources=(Sources(("lib/*.c",), ("-DXXH_NAMESPACE=LZ4_",), without=("lz4file.c",)),),
)

SNAPPY = Library(
    "snappy",
    Pin("debian", "snappy", "1.2.2", (_SNAPPY_SHA256,)),
    licences=("COPYING",),
    includes=(".",),
    sources=(
        Sources(
            ("snappy.cc", "snappy-sinksource.cc", "snappy-stubs-internal.cc"),
            ("-DHAVE_BUILTIN_CTZ", "-DHAVE_BUILTIN_EXPECT", "-DHAVE_ATTRIBUTE_ALWAYS_INLINE"),
        ),
    ),
    written={"snappy-stubs-public.h": "#include <cstddef>\n#include <sys/uio.h>\n"},
)

ZSTD = Library(
    "zstd",
    Pin("crates", "zstd-sys", "2.0.16+zstd.1.5.7", (_ZSTD_SHA256,)),
    licences=("zstd/LICENSE",),
    includes=("zstd/lib",),
    sources=(Sources(("zstd/lib/common/*.c", "zstd/lib/*compress/*.c"), ("-DZSTD_TRACE=0",)),),
)
