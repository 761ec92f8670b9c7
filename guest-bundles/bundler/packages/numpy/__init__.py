"""numpy, with the integers and the floating-point errors of 64-bit Linux."""

from __future__ import annotations

from recipe.edits import Edit
from recipe.pins import Pin

from ...parts import Package, one_more_parameter
from .. import openblas
from . import float_errors, integers

_SHA256 = "5cddc243c75114ba845f01b1f87aca1572dbf7b6c2d88636ed3e1d2bccd7f1bf"


_CORE = "numpy/_core/src"
_ARRAY = f"{_CORE}/multiarray"
_SIGNATURES = [
    one_more_parameter(f"{_ARRAY}/scalartypes.c.src", "gentype___copy__(PyObject *self"),
    one_more_parameter(f"{_ARRAY}/getset.c", "array_descr_set(PyArrayObject *self, PyObject *arg"),
    one_more_parameter(f"{_ARRAY}/array_converter.c", "input(PyArrayArrayConverterObject *self"),
    one_more_parameter(f"{_ARRAY}/array_method.c", "unaligned(PyBoundArrayMethodObject *self"),
    Edit(
        f"{_ARRAY}/multiarraymodule.c",
        "_get_castingimpl,\n        METH_VARARGS | METH_KEYWORDS",
        "_get_castingimpl,\n        METH_VARARGS",
    ),
    one_more_parameter(
        f"{_CORE}/umath/_scaled_float_dtype.c", "__reduce__(PyArray_SFloatDescr *self"
    ),
    Edit(
        f"{_ARRAY}/_multiarray_tests.c.src",
        "printf_float_g,\n        METH_VARARGS ",
        "printf_float_g,\n        METH_VARARGS | METH_KEYWORDS",
    ),
]

# See native/kernels.c.
_SEARCH = Edit(
    f"{_ARRAY}/argfunc.dispatch.c.src",
    "#if @is_fp@\n    if (npy_isnan(*ip)) {",
    """#if @is_fp@
    extern int64_t wardian_find_extreme(_Bool, const void *, int64_t);
    if (NPY_@TYPE@ == NPY_DOUBLE) return *mindx = wardian_find_extreme(1 @op@ 0, ip, n), 0;
    if (npy_isnan(*ip)) {""",
)

# See native/sorting.c.
_SORTING = Edit(
    f"{_CORE}/npysort/quicksort.hpp",
    """template <typename Tag, typename type, bool reverse = false>
static int
aquicksort_(type *vv, npy_intp *tosort, npy_intp num)
{
""",
    """extern "C" bool wardian_argsort(bool, const void *, npy_intp *, npy_intp);
template <typename Tag, typename type, bool reverse = false>
static int
aquicksort_(type *vv, npy_intp *tosort, npy_intp num)
{
    constexpr bool are_reals = std::is_same_v<Tag, npy::double_tag>;
    constexpr bool are_whole = sizeof *vv == 8 &&
        (std::is_same_v<Tag, npy::long_tag> || std::is_same_v<Tag, npy::longlong_tag>);
    if (!reverse && (are_reals || are_whole) && wardian_argsort(are_reals, vv, tosort, num))
        return 0;
""",
)

_BLAS = [
    Edit("numpy/meson.build", found, openblas.MESON_DEPENDENCY)
    for found in (
        "dependency(blas_name, modules: ['cblas'] + blas_interface, required: false)",
        "dependency(lapack_name, modules: ['lapack'] + blas_interface, required: false)",
    )
] + [Edit("numpy/meson.build", "'_NAME', dep.name()", "'_NAME', 'openblas'")]

PACKAGE = Package(
    Pin("sdist", "numpy", "2.5.5", (_SHA256,)),
    edits=(*_SIGNATURES, _SEARCH, _SORTING, *_BLAS, *integers.EDITS, *float_errors.EDITS),
    meson=(
        "-Doptimization=2",
        "-Dblas=none",
        "-Dlapack=none",
        "-Ddisable-highway=true",
        "-Dtest-simd=[]",
    ),
    libraries=(openblas.LIBRARY,),
    lends=("numpy/f2py/**/*", "numpy/version.py", "numpy/exceptions.py"),
    licences=("LICENSE.txt", "numpy/**/LICENSE*", "numpy/**/dragon4_LICENSE.txt"),
)
