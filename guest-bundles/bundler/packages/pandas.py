"""pandas."""

from __future__ import annotations

from recipe.edits import Edit
from recipe.pins import Pin

from ..parts import Package
from . import numpy

_SHA256 = "66c6613dbc2b5e47c1e716d8b74e78849e19ec8ef61b60d4752e725bf61e758b"
_PIN = Pin("sdist", "pandas", "3.1.2", (_SHA256,))

_SSE2 = """\
#include <wasm_simd128.h>
#define __m128i v128_t
#define _mm_cmpeq_epi8 wasm_i8x16_eq
#define _mm_loadu_si128 wasm_v128_load
#define _mm_movemask_epi8 (int)wasm_i8x16_bitmask
#define _mm_or_si128 wasm_v128_or
#define _mm_set1_epi8 wasm_i8x16_splat
#define _mm_setzero_si128() wasm_i8x16_splat(0)
"""
_TOKENIZER = "pandas/_libs/src/parser/tokenizer.cpp"

_EDITS = (
    # Its script for the version needs a tool that looks for git.
    Edit(
        "meson.build",
        "find_program('python3', 'python'),\n        'generate_version.py',\n        '--print',",
        f"'echo', '{_PIN.version}',",
    ),
    # An array of `np.intp` has 64 bits; see numpy/integers.py.
    Edit("pandas/_libs/groupby.pyx", "Py_ssize_t[::1] out", "intp_t[::1] out"),
    Edit(
        "pandas/compat/_optional.py",
        "raise ImportError(msg) from err",
        'raise __import__("_wardian.absent").absent.missing(name, extra) from err',
    ),
    # `read_csv` spends half its time there without SIMD.
    Edit(_TOKENIZER, '#include "pandas_simd_config.h"', "#define PANDAS_HAVE_SSE2 1"),
    Edit(_TOKENIZER, "#  include <emmintrin.h>\n", _SSE2),
)

PACKAGE = Package(
    _PIN,
    edits=_EDITS,
    meson=("-Doptimization=2",),
    compiled_against=(numpy.PACKAGE,),
    licences=("LICENSE", "LICENSES/*"),
)
