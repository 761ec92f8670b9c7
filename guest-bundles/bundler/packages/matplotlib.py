"""matplotlib, and the two native packages that it needs."""

from __future__ import annotations

from recipe.edits import Edit
from recipe.pins import Pin

from ..parts import Library, Package, Sources, one_more_parameter
from . import fonts, pybind11

_SHA256 = "cec596316640f2b394b8f0daa0ea61a8eae82d017b620b9f202befb972a59ea4"
_CONTOURPY_SHA256 = "20156f5a1ac4f8ce02656e39a61e82164a3d359796dc8026f75b062783d500e1"
_KIWISOLVER_SHA256 = "f1303ef2eec81262a4b708c3e858afe58d7c75ad91c1c05266eda7673369859a"
_QHULL_SHA256 = "9eedbc2b46373cf01e45f86d44feca2074ce5712ffb25c4fffca5eef649a2cd6"
_CPPY_SHA256 = "7ca132b6ef6187384738804bd3a453d4eab7e3274df6dcd35e5d92aae3404717"
_PIN = Pin("sdist", "matplotlib", "3.11.2", (_SHA256,))

_QHULL = Library(
    "qhull",
    Pin("crates", "qhull-sys", "0.4.1", (_QHULL_SHA256,)),
    licences=("qhull/COPYING.txt",),
    includes=("qhull/src",),
    sources=(Sources(("qhull/src/libqhull_r/*.c",)),),
)
_CPPY = Library(
    "cppy",
    Pin("pypi", "cppy", "1.3.1", (_CPPY_SHA256,)),
    licences=("*.dist-info/**/LICENSE",),
    includes=("cppy/include",),
)

_EDITS = (
    # Its build would ask git for the version, and download the libraries.
    Edit(
        "meson.build",
        "find_program('python3', 'python', version: '>= 3.11'),\n    '-m', 'setuptools_scm',",
        f"'echo', '{_PIN.version}',",
    ),
    Edit(
        "extern/meson.build", "dependency('freetype2', version: '>=9.11.3')", "declare_dependency()"
    ),
    Edit("extern/meson.build", "dependency('raqm', version: '>=0.10.4')", "declare_dependency()"),
    Edit(
        "extern/meson.build",
        "dependency('qhull_r', version: '>=8.0.2', required: false)",
        "declare_dependency()",
    ),
    # An array's shape has 64 bits; see numpy/integers.py.
    Edit("src/_image_wrapper.cpp", "const py::ssize_t *dims", "const py::numpy_intp *dims"),
    Edit("src/mplutils.h", "py::ssize_t ND>", "py::numpy_intp ND>"),
)

PACKAGE = Package(
    _PIN,
    edits=_EDITS,
    meson=(
        "-Doptimization=2",
        "-Db_lto=false",
        "-DrcParams-backend=Agg",
        *(f"-Dsystem-{name}=true" for name in ("freetype", "libraqm", "qhull")),
    ),
    libraries=(pybind11.LIBRARY, fonts.RAQM, fonts.HARFBUZZ, fonts.FREETYPE, _QHULL),
    # The length of an axis still fits in a `ssize_t`.
    flags=("-Wno-c++11-narrowing",),
    licences=("LICENSE/*",),
)

CONTOURPY = Package(
    Pin("sdist", "contourpy", "1.4.0", (_CONTOURPY_SHA256,)),
    meson=("-Doptimization=s", "-Dwerror=false"),
    libraries=(pybind11.LIBRARY,),
)

_KIWISOLVER_SIGNATURES = tuple(
    one_more_parameter(f"py/src/{kind.lower()}.cpp", f"{kind}_{method}({parameter}")
    for kind, parameter, methods in [
        ("Constraint", "Constraint *self", "expression op strength violated"),
        ("Expression", " Expression* self ", "terms constant value"),
        ("Solver", " Solver* self ", "updateVariables reset dump dumps"),
        ("strength", " strength* self ", "weak medium strong required"),
        ("Term", " Term* self ", "variable coefficient value"),
        ("Variable", " Variable* self ", "name context value"),
    ]
    for method in methods.split()
)
KIWISOLVER = Package(
    Pin("sdist", "kiwisolver", "1.5.1", (_KIWISOLVER_SHA256,)),
    edits=_KIWISOLVER_SIGNATURES,
    folders=("py/kiwisolver",),
    modules={"kiwisolver._cext": Sources(("py/src/*.cpp",), ("-I.",))},
    libraries=(_CPPY,),
)
