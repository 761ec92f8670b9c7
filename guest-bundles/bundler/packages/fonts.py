"""The libraries that draw text, for matplotlib and Pillow."""

from __future__ import annotations

from recipe.pins import Pin

from ..parts import Library, Sources

_FREETYPE_SHA256 = "eab537ce43cab850c64b4cdc390ce7e4f47f877485ddc323208e268280c308ae"
_HARFBUZZ_SHA256 = "b13f1cead31867a0d5b5e8905c262bc02b77701b8cd45ef402988f33745f9b7c"
_PILLOW_SHA256 = "cdcd1ba258178f7356d74170c9a81ba4eab6a5d55748bc402a5a2a6fe6be3510"
PILLOW = Pin("sdist", "pillow", "13.0.0", (_PILLOW_SHA256,))

_FREETYPE_FILES = """
    ftbase ftbbox ftbdf ftbitmap ftcid ftdebug ftfstype ftgasp ftglyph ftinit ftmm ftstroke ftsynth
    ftsystem fttype1 ftwinfnt autofit bdf cff type1cid ftgzip ftlzw pcf pfr psaux pshinter psnames
    raster sdf sfnt smooth svg truetype type1 type42 winfnt
"""

FREETYPE = Library(
    "freetype",
    Pin("crates", "freetype-sys", "0.23.0", (_FREETYPE_SHA256,)),
    licences=("freetype2/docs/FTL.TXT",),
    includes=("freetype2/include",),
    sources=(
        Sources(
            tuple(f"freetype2/src/*/{name}.c" for name in _FREETYPE_FILES.split()),
            ("-DFT2_BUILD_LIBRARY",),
        ),
    ),
)

HARFBUZZ = Library(
    "harfbuzz",
    Pin("crates", "harfbuzz-sys", "0.8.0", (_HARFBUZZ_SHA256,)),
    licences=("harfbuzz/COPYING",),
    includes=("harfbuzz/src",),
    sources=(
        Sources(
            ("harfbuzz/src/harfbuzz.cc",),
            (
                "-Os",
                "-fno-exceptions",
                "-DHAVE_FREETYPE",
                "-DHB_NO_MT",
                "-DHB_NO_PRAGMA_GCC_DIAGNOSTIC",
            ),
        ),
    ),
    needs=(FREETYPE,),
)

# Pillow's source holds it, with a header for FriBiDi, whose part `native/directions.c` plays.
RAQM = Library(
    "raqm",
    PILLOW,
    licences=("src/thirdparty/raqm/COPYING",),
    includes=("src/thirdparty/raqm", "src/thirdparty/fribidi-shim"),
    sources=(Sources(("src/thirdparty/raqm/raqm.c",)),),
    needs=(FREETYPE, HARFBUZZ),
)
