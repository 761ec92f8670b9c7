"""scipy, without the Fortran of `scipy.odr`."""

from __future__ import annotations

from recipe.edits import Edit
from recipe.edits.edit import after, before
from recipe.pins import Pin

from ...parts import Package
from .. import numpy, openblas, pybind11
from . import integers

_SHA256 = "52c4b7422442aba924d03ad4019852b08a92e64ea187b933135687bfe2747307"
_MESON = "scipy/meson.build"

# The numpy at hand has no compiled part. f2py asks it only for the size of an integer.
_F2PY = (
    "import numpy; numpy.intp = type('intp', (), {'itemsize': 8}); "
    "from numpy.f2py.f2py2e import main; main()"
)
_BUILD = [
    Edit("meson.build", "min_python_version = '3.12'", "min_python_version = '3.11'"),
    Edit(
        _MESON, "dependency('numpy')", f"declare_dependency(version: '{numpy.PACKAGE.pin.version}')"
    ),
    Edit(_MESON, "f2py = find_program('f2py')", ""),
    Edit(_MESON, "run_command([f2py, '-v'], check: true).stdout().strip()", "_numpy_dep.version()"),
    Edit(
        "tools/generate_f2pymod.py", "cmd = ['f2py', ", f"cmd = ['python', '-B', '-c', {_F2PY!r}, "
    ),
    Edit(_MESON, "dependency(blas_name)", openblas.MESON_DEPENDENCY),
    Edit(_MESON, "dependency(lapack_name)", openblas.MESON_DEPENDENCY),
    Edit(_MESON, "'_NAME', dep.name()", "'_NAME', name == 'PYBIND11' ? dep.name() : 'openblas'"),
    # There is one way to round, so `fesetround` fails for any other.
    after(
        "scipy/special/_round.h",
        "#include <fenv.h>\n",
        "#define FE_UPWARD -1\n#define FE_DOWNWARD -1\n#define fesetround(way) (way)\n",
    ),
    # Data for its tests, which only a whole numpy could write.
    Edit("scipy/special/meson.build", "foreach npz_file: npz_files", "foreach npz_file: []"),
]

# No pointer to a function can come from ctypes here.
_CALLBACKS = [
    Edit("scipy/_lib/_ccallback.py", "ctypes.CFUNCTYPE(ctypes.c_void_p).__bases__[0]", "()"),
    before("scipy/_lib/_ccallback_c.pyx", "import ctypes\n", '"""'),
    after("scipy/_lib/_ccallback_c.pyx", "ctypes.cast(<size_t>&sine, sine_t)\n", '"""\n'),
    Edit(
        "scipy/integrate/__quadpack.h",
        "PyObject_TypeCheck(func, (PyTypeObject *)cfuncptr_type)",
        "0",
    ),
    Edit(
        "scipy/integrate/__quadpack.h",
        "if (cfuncptr_type == NULL) {\n        PyO",
        "if (0) {\n        PyO",
    ),
]

# C++ cannot start a thread here, so `workers=2` does the work on the caller's.
_ONE_THREAD = [
    Edit(
        "scipy/fft/_duccfft/meson.build",
        "duccfft_args = []",
        "duccfft_args = ['-DDUCC0_NO_LOWLEVEL_THREADING']",
    ),
    Edit(
        "scipy/io/_fast_matrix_market/__init__.py",
        "parallelism = PARALLELISM",
        "parallelism = 1",
        2,
    ),
    Edit("scipy/stats/_qmc.py", '"or > 0")\n\n    return workers', '"or > 0")\n\n    return 1'),
    Edit(
        "subprojects/highs/highs/parallel/HighsParallel.h",
        "::initialize(numThreads)",
        "::initialize(1)",
    ),
]

# Python passes each of these one more argument than it takes.
_UARRAY = "scipy/_lib/_uarray/_uarray_dispatch.cxx"
_SIGNATURES = [
    Edit(_UARRAY, "pickle_(BackendState * self)", "pickle_(BackendState * self, PyObject *)"),
    *(
        Edit(_UARRAY, f"get_{name}(Function * self)", f"get_{name}(Function * self, void *)", 2)
        for name in ("extractor", "replacer", "domain", "default")
    ),
]

_NO_DOWNLOADS = before(
    "scipy/datasets/_fetchers.py",
    "    if data_fetcher is None:\n",
    "    from _wardian.absent import NO_NETWORK, refusing\n    refusing(NO_NETWORK)()\n",
)

PACKAGE = Package(
    Pin("sdist", "scipy", "1.18.1", (_SHA256,)),
    edits=(*_BUILD, *_CALLBACKS, *_ONE_THREAD, *_SIGNATURES, _NO_DOWNLOADS, *integers.EDITS),
    meson=(
        "-Doptimization=2",
        "-D_without-fortran=true",
        "-Duse-pythran=false",
        "-Dblas=linked-in",
        "-Dlapack=linked-in",
    ),
    libraries=(pybind11.LIBRARY, openblas.LIBRARY),
    compiled_against=(numpy.PACKAGE,),
    # The length of an axis still fits in a `ssize_t`.
    flags=("-Wno-c++11-narrowing",),
    licences=("LICENSE*", "scipy/**/LICEN[CS]E*", "scipy/**/COPYING*", "subprojects/**/LICENSE*"),
)
