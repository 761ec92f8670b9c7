"""Mends the places that take numpy's integers, which have 64 bits, for C's, which have 32.

See `numpy/integers.py`.
"""

from __future__ import annotations

from recipe.edits import Edit
from recipe.edits.edit import after, within

_GENERATOR, _XSF = "scipy/special/_generate_pyx.py", "subprojects/xsf/include/xsf"

# Each loop takes `long long`. An order that its function cannot hold is a domain error.
_SPECIAL = [
    after(_GENERATOR, "    'p': 'Py_ssize_t',\n", "    'q': 'long long',\n"),
    Edit(_GENERATOR, "'p': 'npy_intp',\n", "'p': 'Py_ssize_t',\n"),
    after(_GENERATOR, "    'p': 'NPY_INTP',\n", "    'q': 'np.NPY_LONGLONG',\n"),
    Edit(_GENERATOR, "'ilpfdgFDG'", "'ilpqfdgFDG'"),
    after(_GENERATOR, "    ('p', 'l'), ('p', 'i'),\n", "    ('q', 'p'), ('q', 'l'), ('q', 'i'),\n"),
    Edit(_GENERATOR, "        ('i', 'l'),\n", "        ('ilp', 'qqq'),\n"),
    Edit(
        f"{_XSF}/numpy.h",
        "(*)(long int, long int, long int,",
        "(*)(long long, long long, long long,",
    ),
    Edit(f"{_XSF}/numpy.h", "(*)(long int,", "(*)(long long,", 8),
    Edit(f"{_XSF}/numpy.h", ", long int,", ", long long,", 2),
    Edit(f"{_XSF}/sph_bessel.h", "(long n,", "(long long n,", 13),
    Edit(f"{_XSF}/lambertw.h", ", long k", ", long long k", 3),
]

_ARRAYS = [
    Edit("scipy/optimize/_trlib/_trlib.pyx", 'np.dtype("long")', "np.intc", 2),
    Edit("scipy/optimize/_pava/pava_pybind.cpp", "array_t<intptr_t,", "array_t<npy_intp,"),
    Edit("scipy/signal/_max_len_seq_inner.pyx", "const Py_ssize_t[::1]", "const long long[::1]"),
    Edit("scipy/signal/_splinemodule.h", "Py_ssize_t *", "long long *", 2),
    Edit("scipy/spatial/ckdtree/src/count_neighbors.cxx", "intptr_t *", "ckdtree_intp_t *"),
    Edit("scipy/spatial/ckdtree/src/build.cxx", "(intptr_t *)", "(npy_intp *)", 2),
]

# The compiler does not check the formats of Python's functions.
_FORMATS = [
    *(
        within("scipy/ndimage/src/nd_image.c", f'"{text}"', "n", "L")
        for text in (
            *("O&O&iO&idn", "O&niO&idn", "O&niO&idni", "O&OniO&idnOO"),
            *("O&O&niO&i", "O&O&niO&", "O&n"),
        )
    ),
    Edit("scipy/ndimage/src/_ctest.c", '"n"', '"L"'),
    *(
        within(f"scipy/integrate/{file}", "(%ld, %ld), but got (%ld, %ld)", "%ld", "%lld", times)
        for file, times in [("_odepackmodule.c", 1), ("_dzvodemodule.c", 2)]
    ),
    Edit("scipy/integrate/_odepackmodule.c", "size %d, got %ld", "size %d, got %lld", 2),
]

# These know int64 only by the code `l`, and would work on it in single precision.
_TYPE_CODES = [
    Edit("scipy/linalg/_decomp_qz.py", "['i', 'l', 'd']", "['i', 'l', 'q', 'd']"),
    Edit("scipy/linalg/_decomp_schur.py", "['i', 'l', 'd']", "['i', 'l', 'q', 'd']"),
    Edit("scipy/linalg/_decomp_schur.py", "'l': 0,", "'l': 0, 'q': 0,"),
    Edit("scipy/linalg/_decomp_schur.py", "'l': 1,", "'l': 1, 'q': 1,"),
    Edit("scipy/linalg/_matfuncs.py", "'l': 1,", "'l': 1, 'q': 1,"),
]

EDITS = (*_SPECIAL, *_ARRAYS, *_FORMATS, *_TYPE_CODES)
