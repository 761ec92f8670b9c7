"""Makes `intp`, and so the default integer and every index, 64 bits, where pointers have 32.

That is numpy as on 64-bit Windows, but for the places that take `npy_intp` for a `Py_ssize_t` or a
pointer. `docs/building.md` says how to find them again in a new version.
"""

from __future__ import annotations

from recipe.edits import Edit
from recipe.edits.edit import before, within

_COMMON = "numpy/_core/include/numpy/npy_common.h"
_ARRAY, _UMATH = "numpy/_core/src/multiarray", "numpy/_core/src/umath"

_TYPES = [
    Edit(_COMMON, "typedef Py_ssize_t npy_intp;", "typedef long long npy_intp;"),
    Edit(_COMMON, "typedef size_t npy_uintp;", "typedef unsigned long long npy_uintp;"),
    Edit("numpy/_core/meson.build", "INTP', 'size_t']", "INTP', 'long long']", 2),
    Edit("numpy/__init__.cython-30.pxd", "signed long npy_intp", "signed long long npy_intp"),
    Edit("numpy/__init__.cython-30.pxd", "unsigned long npy_uintp", "unsigned long long npy_uintp"),
]

# In Python, `np.long` and "l" have 64 bits, as on Linux. No array gets C's `long` unasked.
_LONG = [
    Edit(_COMMON, "#elif NPY_BITSOF_LONG == 32\n", "#elif NPY_BITSOF_LONG == 32\n#elif 0\n"),
    Edit(f"{_ARRAY}/arraytypes.h.src", "define INT_not_size_named", "define LONG_not_size_named"),
    Edit(f"{_ARRAY}/stringdtype/casts.cpp", " NPY_INT>()", " NPY_LONG>()", 2),
    Edit(f"{_ARRAY}/stringdtype/casts.cpp", " NPY_UINT>()", " NPY_ULONG>()", 2),
    Edit(
        f"{_ARRAY}/arraytypes.c.src",
        '    #error "Did not find correct pointer sized integer."\n',
        """    LETTER_TO_NUM('p') = NPY_INT;
    LETTER_TO_NUM('P') = NPY_UINT;
    LETTER_TO_NUM('l') = NPY_LONGLONG;
    LETTER_TO_NUM('L') = NPY_ULONGLONG;
""",
    ),
    Edit(
        "numpy/_core/_type_aliases.py",
        '    "uint": "uintp",\n',
        '    "uint": "uintp",\n    "long": "intp",\n    "ulong": "uintp",\n',
    ),
    # A buffer's "l" is still C's.
    Edit("numpy/_core/_internal.py", "'l': 'l',\n    'L': 'L',", "'l': 'i',\n    'L': 'I',"),
]

# `malloc` would drop the high bits of a size. Only a view can be larger than memory.
_SIZES = [
    Edit(f"{_ARRAY}/alloc.h", "npy_uintp sz, PyObject", "size_t sz, PyObject"),
    Edit(f"{_ARRAY}/alloc.h", "npy_uintp sd, PyObject", "size_t sd, PyObject"),
    before(
        f"{_ARRAY}/ctors.c",
        "        /* Store the handler in case the default is modified */\n",
        "        if (nbytes > PY_SSIZE_T_MAX) nbytes = SIZE_MAX - 4096;\n",
    ),
    Edit(
        f"{_ARRAY}/ctors.c",
        "if (npy_mul_sizes_with_overflow(&nbytes, nbytes, fa->dimensions[i])) {",
        """if (npy_mul_sizes_with_overflow(&nbytes, nbytes, fa->dimensions[i]) ||
                ((data || is_zero) && fa->dimensions[i] > PY_SSIZE_T_MAX)) {""",
    ),
]

# The iterator lays out pointers and integers in one block. Each now gets 8 bytes.
_LAYOUT = f"{_ARRAY}/nditer_impl.h"
_ITERATOR = [
    Edit(_LAYOUT, "NPY_SIZEOF_PY_INTPTR_T", "NPY_SIZEOF_INTP", 9),
    Edit(_LAYOUT, "Py_intptr_t ", "npy_intp ", 3),
    within(f"{_ARRAY}/nditer_templ.c.src", "(iter), NPY_SIZEOF_INTP*nop", "INTP", "PY_INTPTR_T"),
]


def _narrow(file: str, declaration: str, times: int = 1) -> Edit:
    return within(file, declaration, "npy_intp", "Py_ssize_t", times)


def _clamped_slice(file: str) -> Edit:
    return Edit(
        f"{_UMATH}/{file}",
        """PySlice_AdjustIndices(num_codepoints, &start, &stop,\n"""
        f"{' ' * 54}step < -NPY_MAX_INTP ? -NPY_MAX_INTP : step);",
        """[&] {
            auto clamp = [](npy_intp n) {
                return Py_MAX(-PY_SSIZE_T_MAX, Py_MIN(n, PY_SSIZE_T_MAX));
            };
            Py_ssize_t first = clamp(start), last = clamp(stop);
            Py_ssize_t count = PySlice_AdjustIndices(num_codepoints, &first, &last, clamp(step));
            return start = first, stop = last, count;
        }();""",
    )


_POINTERS = [
    _narrow(f"{_ARRAY}/iterators.c", "npy_intp start, stop, step, n_steps;", 2),
    Edit(f"{_ARRAY}/iterators.c", "1, &n_steps,", "1, &(npy_intp){n_steps},"),
    _narrow(f"{_ARRAY}/mapping.c", "npy_intp start, stop, step, n_steps;"),
    _narrow(f"{_ARRAY}/buffer.c", "(npy_intp *)((char *)info"),
    _narrow(f"{_ARRAY}/nditer_pywrap.c", "npy_intp istart = 0, iend = 0;\n\n    if (value"),
    Edit(f"{_ARRAY}/array_method.c", "Py_ssize_t length = -1", "npy_intp length = -1"),
    Edit(f"{_ARRAY}/array_method.c", "Py_ssize_t subloopsize", "npy_intp subloopsize"),
    Edit(f"{_ARRAY}/textreading/readtext.c", "Py_ssize_t skiplines = ", "npy_intp skiplines = "),
    Edit(f"{_ARRAY}/textreading/readtext.c", "Py_ssize_t max_rows = ", "npy_intp max_rows = "),
    Edit(
        f"{_ARRAY}/textreading/readtext.c",
        "usecols, skiplines, max_rows, converters, dtype",
        "usecols, Py_MIN(skiplines, INT_MAX), Py_MIN(max_rows, INT_MAX), converters, dtype",
    ),
    _clamped_slice("string_ufuncs.cpp"),
    _clamped_slice("stringdtype_ufuncs.cpp"),
]


def _message(file: str, text: str, wrong: str = "%zd") -> Edit:
    return within(file, text, wrong, "%lld")


# The compiler does not check the formats of Python's functions.
_FORMATS = [
    Edit(f"{_ARRAY}/descriptor.c", "(iOOOOnnk", "(iOOOOnnL", 2),
    Edit(f"{_ARRAY}/hashdescr.c", "(ccKnn)", "(ccKLL)"),
    Edit(f"{_ARRAY}/scalartypes.c.src", 'NPY_INTP_FMT "w", length', '"zdw", length'),
    _message(f"{_ARRAY}/ctors.c", "item size %d.", "%d"),
    _message(f"{_ARRAY}/descriptor.c", "field alignment %d", "%d"),
    _message(f"{_ARRAY}/descriptor.c", "requires %d bytes", "%d"),
    _message(f"{_ARRAY}/descriptor.c", "alignment of %d bytes", "%d"),
    _message(f"{_ARRAY}/item_selection.c", "shape (%zd,) (%zd,)"),
    _message(f"{_ARRAY}/item_selection.c", "kth(=%zd) out of bounds (%zd)"),
    Edit(
        f"{_ARRAY}/multiarraymodule.c",
        "size %d and the array at index %d has size %d",
        "size %lld and the array at index %d has size %lld",
    ),
    _message(f"{_ARRAY}/shape.c", "size %zd into shape"),
    _message(f"{_UMATH}/ufunc_object.c", "(size %zd is different "),
    _message(f"{_UMATH}/ufunc_object.c", '"from %zd)"'),
    _message("numpy/linalg/umath_linalg.cpp", "m=%zd and n=%zd, so p must be %zd, but got p=%zd"),
]

# `RandomState` works in C's `long`, and its streams depend on the width.
_LEGACY, _DISTRIBUTIONS = (
    "numpy/random/mtrand.pyx",
    "numpy/random/src/distributions/distributions.c",
)
_RANDOM = [
    Edit("numpy/_core/include/numpy/random/distributions.h", "#ifdef NP_RANDOM_LEGACY", "#if 0"),
    Edit(_DISTRIBUTIONS, "#if ULONG_MAX <= 0xffffffffUL", "#if 0", 2),
    Edit("numpy/random/src/legacy/legacy-distributions.c", "static long ", "static int64_t "),
    Edit("numpy/random/src/legacy/legacy-distributions.c", "  long result", "  int64_t result"),
    Edit("numpy/random/src/legacy/legacy-distributions.c", "(long)", "(int64_t)", 2),
    Edit("numpy/random/_common.pyx", "cdef long LONG_MAX", 'cdef long long LONG_MAX "LLONG_MAX"'),
    Edit(_LEGACY, "<long", "<int64_t", 5),
    Edit(_LEGACY, "cdef long ", "cdef int64_t ", 3),
    Edit(_LEGACY, ", long n,", ", int64_t n,", 2),
    Edit(_LEGACY, "long *mnix, ", "int64_t *mnix, "),
]

EDITS = (*_TYPES, *_LONG, *_SIZES, *_ITERATOR, *_POINTERS, *_FORMATS, *_RANDOM)
