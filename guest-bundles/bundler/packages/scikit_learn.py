"""scikit-learn, without OpenMP, and the two packages by which it would work in parallel."""

from __future__ import annotations

from recipe.edits import Edit
from recipe.pins import Pin

from ..parts import Package
from . import numpy, scipy

_SHA256 = "e69db5781da26e02a7b626538ca35738036431239ca29b45ce7c37a9bdc2c219"
_JOBLIB_SHA256 = "3dbbf9f6e4b592a2357b854608e980fe6390d131d7a82f011a377ef2ebef7aba"
_THREADPOOLCTL_SHA256 = "f1b49c82704d50f13ffae019c727b0fa4f6791a58f48f06a09c45face1be66da"

# An array of `np.intp` has 64 bits; see numpy/integers.py. libsvm is given a memoryview's shape.
_INTEGERS = [
    Edit("sklearn/utils/_typedefs.pxd", "Py_ssize_t intp_t", "long long intp_t"),
    Edit("sklearn/decomposition/_cdnmf_fast.pyx", "Py_ssize_t[::1]", "long long[::1]"),
    Edit("sklearn/datasets/_svmlight_format_fast.pyx", "Py_ssize_t[:]", "long long[:]", 2),
    Edit("sklearn/_isotonic.pyx", "Py_ssize_t[::1]", "long long[::1]"),
    Edit("sklearn/utils/sparsefuncs_fast.pyx", "const intptr_t[:]", "const long long[:]", 2),
    *(
        Edit(f"sklearn/svm/{file}", f"{way} intp_t\n", f"{way[:-1]}\n{then}")
        for file, way, then in [
            ("_libsvm.pyx", "cimport float64_t, int32_t,", ""),
            ("_libsvm_sparse.pyx", "cimport float64_t, int32_t,", "ctypedef Py_ssize_t intp_t\n"),
        ]
    ),
    *(
        Edit(f"sklearn/svm/{file}", f"from {top}.utils._typedefs cimport", "ctypedef Py_ssize_t")
        for file, top in [("_libsvm.pxi", "."), ("_liblinear.pxi", "sklearn")]
    ),
    Edit("sklearn/utils/fixes.py", '8 * struct.calcsize("P") == 32', "False"),
    Edit("sklearn/tree/_tree.pyx", 'str(struct.calcsize("P"))', '"8"'),
]

# A download would wait and try again, three times, before it said that there is no network.
_NO_RETRIES = [
    Edit("sklearn/datasets/_base.py", "if n_retries == 0:", "if True:"),
    Edit("sklearn/datasets/_openml.py", "retry_counter = n_retries", "retry_counter = 0"),
]

PACKAGE = Package(
    Pin("sdist", "scikit_learn", "1.10.0", (_SHA256,)),
    edits=(*_INTEGERS, *_NO_RETRIES),
    meson=("-Doptimization=2",),
    compiled_against=(numpy.PACKAGE, scipy.PACKAGE),
    flags=("-Wno-c++11-narrowing",),
    licences=("COPYING", "sklearn/**/COPYRIGHT", "sklearn/externals/**/LICENSE*"),
)

JOBLIB = Package(
    Pin("pypi", "joblib", "1.6.0", (_JOBLIB_SHA256,)),
    edits=(
        # It then does each job in its turn, whatever `n_jobs` is.
        Edit("joblib/_multiprocessing_helpers.py", '_MULTIPROCESSING", 1', '_MULTIPROCESSING", 0'),
    ),
)

# There is no shared library to look for, and ctypes has nothing to look with.
THREADPOOLCTL = Package(
    Pin("pypi", "threadpoolctl", "3.8.0", (_THREADPOOLCTL_SHA256,)),
    edits=(
        Edit("threadpoolctl.py", "_dl_phdr_info(ctypes.Structure)", "_dl_phdr_info"),
        Edit("threadpoolctl.py", '"dlpi_name", ctypes.c_char_p', '"dlpi_name", None'),
        Edit("threadpoolctl.py", "ctypes.DEFAULT_MODE", "0"),
        Edit("threadpoolctl.py", "self._find_libraries_with_dl_iterate_phdr()", "pass"),
    ),
)
