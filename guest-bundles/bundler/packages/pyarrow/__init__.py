"""pyarrow."""

from __future__ import annotations

from recipe.edits import Edit
from recipe.edits.edit import after
from recipe.pins import Pin

from ...parts import Package, Sources
from .. import numpy
from . import arrow

_SHA256 = "d2d697008b5ec06d75952ef260c2e9a8a0f6ccfce24266c04c9c8ade927cb3b4"
_BRIDGE = "pyarrow/src/arrow/python"
_OTHER_MODULES = "_acero _compute _csv _dataset _dataset_parquet _feather _fs _json _parquet"

_INTEROP = f"{_BRIDGE}/numpy_interop.h"
_EDITS = (
    after(
        f"{_BRIDGE}/io.cc",
        '#include "arrow/python/pyarrow.h"\n',
        'namespace arrow::io { Status HaveLibHdfs() { return Status::NotImplemented("HDFS"); } }\n',
    ),
    # Without threads it would keep its source of signals, and warn at the next read.
    Edit("pyarrow/error.pxi", "signal_handlers_enabled = True", "signal_handlers_enabled = False"),
    # Our numpy's `int32` is C's `int`, although `long` has 32 bits too; see numpy/integers.py.
    Edit(_INTEROP, "NPY_BITSOF_INT == 32 && NPY_BITSOF_LONG == 64", "1"),
    after(
        _INTEROP,
        "inline int fix_numpy_type_num(int type_num) {\n",
        "if (type_num == NPY_LONG) return NPY_INT32;\n"
        "if (type_num == NPY_ULONG) return NPY_UINT32;\n",
    ),
)

PACKAGE = Package(
    Pin("sdist", "pyarrow", arrow.VERSION, (_SHA256,)),
    edits=_EDITS,
    folders=("pyarrow",),
    modules={
        # The others call its C++, as they would that of libarrow_python.
        "pyarrow.lib": Sources(
            ("pyarrow/lib.pyx", f"{_BRIDGE}/*.cc"),
            without=("flight.cc", "parquet_encryption.cc", "python_test.cc"),
        ),
        **{f"pyarrow.{name}": Sources((f"pyarrow/{name}.pyx",)) for name in _OTHER_MODULES.split()},
    },
    cython=("--cplus", "--no-c-in-traceback", "-I."),
    written={
        f"{_BRIDGE}/config_internal.h": '#define PYARROW_BUILD_TYPE "RELEASE"\n',
        f"{_BRIDGE}/lib.h": '#include "../../../lib.h"\n',
        f"{_BRIDGE}/lib_api.h": '#include "../../../lib_api.h"\n',
    },
    libraries=(arrow.LIBRARY, *arrow.LIBRARY.needs),
    compiled_against=(numpy.PACKAGE,),
    flags=(*arrow.CXX_FLAGS, "-Ipyarrow/src", "-DNPY_NO_DEPRECATED_API=NPY_1_7_API_VERSION"),
    licences=("LICENSE.txt", "NOTICE.txt"),
    left_out=("src", "includes", "*.dep"),
)
