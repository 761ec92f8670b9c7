"""pybind11's headers, which matplotlib and contourpy are written with."""

from __future__ import annotations

from recipe.edits import Edit
from recipe.edits.edit import before
from recipe.pins import Pin

from ..parts import Library

_SHA256 = "b8488090f8acffbcb6b5d6a85571a6827a0a2981ffb75e5a0b27b87c4a6b7dd0"
_ARRAYS = "pybind11/include/pybind11/numpy.h"

# It has its own copy of numpy's structures, in which shapes and strides now have 64 bits.
_EDITS = (
    before(
        _ARRAYS,
        "static_assert(sizeof(::pybind11::ssize_t) ==",
        """namespace pybind11 { using numpy_intp = long long; }
#define ssize_t numpy_intp
#define Py_intptr_t ::pybind11::numpy_intp
""",
    ),
    Edit(_ARRAYS, "_strides(*shape, ", "_strides({shape->begin(), shape->end()}, ", 3),
    Edit(_ARRAYS, "*strides = detail::c_strides", "strides = detail::c_strides"),
    Edit("pybind11/include/pybind11/detail/common.h", "<= sizeof(ssize_t),", "<= 8,"),
    Edit(_ARRAYS, "std::max(res, buf.ndim)", "std::max<ssize_t>(res, buf.ndim)"),
    Edit(
        _ARRAYS,
        "PYBIND11_NAMESPACE_END(PYBIND11_NAMESPACE)",
        "#undef ssize_t\n#undef Py_intptr_t\nPYBIND11_NAMESPACE_END(PYBIND11_NAMESPACE)",
    ),
)

LIBRARY = Library(
    "pybind11",
    Pin("pypi", "pybind11", "3.1.0", (_SHA256,)),
    licences=("*.dist-info/licenses/LICENSE",),
    includes=("pybind11/include",),
    edits=_EDITS,
)
